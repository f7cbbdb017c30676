#include "runtime/Graph/EdgeCheck.h"

#include "runtime/Graph/Hashing.h"
#include "runtime/Graph/IndexArray.h"
#include "runtime/Support/Completion.h"

#include <cub/block/block_reduce.cuh>

#include <numeric>
#include <utility>

namespace gnn::runtime {
namespace {

constexpr const char *kAction = "checking the edges";
constexpr int kThreads = 256;
/// The edges that a thread loads at once, to keep enough bytes in flight.
constexpr int kBatch = 4;
constexpr int64_t kMostBlocks = 512;
/// From here on a check takes long enough that running it beside the caller's work repays the
/// host's time for a second stream.
constexpr int64_t kFewestToOverlap = int64_t{1} << 22;

/// What is known of some edges. Findings may be joined in any order.
struct Finding {
  GNN_ANYWHERE Finding operator+(const Finding &other) const {
    return {sum + other.sum, weightedSum + other.weightedSum,
            firstBad < other.firstBad ? firstBad : other.firstBad};
  }

  uint64_t sum;
  uint64_t weightedSum;
  int64_t firstBad;
};

GNN_ANYWHERE constexpr Finding nothingFound() { return {0, 0, kMostElements}; }

struct Reader {
  GNN_ANYWHERE static bool isBelow(int64_t index, int64_t count) {
    return static_cast<uint64_t>(index) < static_cast<uint64_t>(count);
  }

  GNN_ANYWHERE Finding examine(uint32_t edge, int64_t source, int64_t destination) const {
    bool isGood = isBelow(source, sourceCount) && isBelow(destination, destinationCount);
    if (copiedSources) {
      copiedSources[edge] = isGood ? static_cast<int32_t>(source) : -1;
      copiedDestinations[edge] = isGood ? static_cast<int32_t>(destination) : -1;
    }
    uint64_t ends = static_cast<uint64_t>(source) << 32 | static_cast<uint32_t>(destination);
    uint64_t hash = scramble(ends + edge * uint64_t{0xD1342543DE82EF95});
    return {hash, (hash ^ hash >> 32) * (2 * edge + 1), isGood ? kMostElements : edge};
  }

  BadIndex fetchBadIndex(const Place &place, int64_t edge) const {
    int64_t source = sources.fetch(place, edge);
    return isBelow(source, sourceCount)
               ? BadIndex{edge, destinations.fetch(place, edge), destinationCount, false}
               : BadIndex{edge, source, sourceCount, true};
  }

  IndexArray sources;
  IndexArray destinations;
  int64_t sourceCount;
  int64_t destinationCount;
  int32_t *copiedSources = nullptr;
  int32_t *copiedDestinations = nullptr;
};

template <typename Index>
__global__ void __launch_bounds__(kThreads) checkEdges(Reader reader, Finding *findings) {
  const auto *sources = static_cast<const Index *>(reader.sources.data);
  const auto *destinations = static_cast<const Index *>(reader.destinations.data);
  auto count = static_cast<uint32_t>(reader.sources.size);
  Finding found = nothingFound();
  for (uint32_t first = blockIdx.x * kThreads * kBatch + threadIdx.x; first < count;
       first += gridDim.x * kThreads * kBatch) {
    Index from[kBatch];
    Index to[kBatch];
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      // Streaming loads, so that the edges don't push the features out of the cache.
      uint32_t edge = min(first + i * kThreads, count - 1);
      from[i] = __ldcs(sources + edge);
      to[i] = __ldcs(destinations + edge);
    }
#pragma unroll
    for (int i = 0; i < kBatch; ++i)
      if (uint32_t edge = first + i * kThreads; edge < count)
        found = found + reader.examine(edge, from[i], to[i]);
  }
  using Reduce = cub::BlockReduce<Finding, kThreads>;
  __shared__ typename Reduce::TempStorage scratch;
  found = Reduce(scratch).Sum(found);
  if (threadIdx.x == 0)
    findings[blockIdx.x] = found;
}

} // namespace

struct EdgeCheck::State {
  ~State() {
    if (device == Place::kHost)
      return;
    OutsideCapture scope;
    (void)cudaFreeHost(findings);
    (void)cudaStreamDestroy(sideStream);
  }

  void read(const Place &place, const Reader &edges);

  int device;
  /// One for each block, in host memory that the GPU writes to, so that nothing need be copied.
  Finding *findings = nullptr;
  int64_t findingCount = 0;
  Finding hostFinding;
  cudaStream_t sideStream = nullptr;
  /// Both are set between a start and its finish.
  std::optional<Reader> reader;
  std::shared_ptr<const Completion> completion;
};

void EdgeCheck::State::read(const Place &place, const Reader &edges) {
  int64_t count = edges.sources.size;
  if (!place.isGpu()) {
    hostFinding = nothingFound();
    for (int64_t edge = 0; edge < count; ++edge)
      hostFinding = hostFinding + edges.examine(static_cast<uint32_t>(edge), edges.sources[edge],
                                                edges.destinations[edge]);
    findingCount = 1;
    return;
  }
  findingCount = std::min(divideRoundingUp<int64_t>(count, kThreads * kBatch), kMostBlocks);
  if (findingCount == 0)
    return;
  auto *kernel = edges.sources.isWide ? checkEdges<int64_t> : checkEdges<int32_t>;
  kernel<<<findingCount, kThreads, 0, place.stream>>>(edges, findings);
  checkCuda(cudaGetLastError(), kAction);
}

EdgeCheck::EdgeCheck(int device) : state(new State{device}) {
  state->findings = &state->hostFinding;
  if (device == Place::kHost)
    return;
  DeviceScope scope(Place{.device = device});
  OutsideCapture outside;
  state->findings = nullptr;
  checkCuda(cudaHostAlloc(&state->findings, kMostBlocks * sizeof(Finding), cudaHostAllocMapped),
            "allocating pinned memory");
  int highest = 0;
  checkCuda(cudaDeviceGetStreamPriorityRange(nullptr, &highest), kAction);
  checkCuda(cudaStreamCreateWithPriority(&state->sideStream, cudaStreamNonBlocking, highest),
            kAction);
}

EdgeCheck::~EdgeCheck() = default;

std::optional<QuickEdges> EdgeCheck::start(const Place &place, const TensorView &sources,
                                           const TensorView &destinations, int64_t sourceCount,
                                           int64_t destinationCount, bool copies) {
  if (place.device != state->device)
    reject("the edge check was made for another device than the place's");
  Reader reader{
      {sources, "sources"}, {destinations, "destinations"}, sourceCount, destinationCount};
  checkCounts(reader.sources, reader.destinations, sourceCount, destinationCount);
  if (sources.type != destinations.type)
    reject("the sources are ", nameOf(sources.type), ", but the destinations are ",
           nameOf(destinations.type));
  DeviceScope scope(place);
  if (captureOn(place.stream))
    reject("edges can't be checked while a CUDA graph is being captured: make a quick graph");
  rejectReported(place.isGpu() ? threadMailbox() : nullptr);
  // A check that was never finished may still be writing its findings.
  if (auto abandoned = std::exchange(state->completion, nullptr))
    abandoned->wait();

  std::vector<Buffer> copy;
  Place where = place;
  if (copies) {
    size_t bytes = reader.sources.size * sizeof(int32_t);
    copy = Buffer::several(place, {bytes, bytes});
    reader.copiedSources = static_cast<int32_t *>(copy[0].data());
    reader.copiedDestinations = static_cast<int32_t *>(copy[1].data());
  } else if (place.isGpu() && reader.sources.size >= kFewestToOverlap) {
    where.stream = state->sideStream;
    Completion(place).precede(where.stream);
  }
  state->read(where, reader);
  state->reader = reader;
  state->completion = std::make_shared<Completion>(where);
  if (!copies)
    return std::nullopt;
  return QuickEdges{sourceCount, destinationCount, copy[0],          copy[1],
                    {},          nullptr,          state->completion};
}

Fingerprint EdgeCheck::finish() {
  if (!state->completion)
    reject("the edge check hasn't been started");
  std::exchange(state->completion, nullptr)->wait();
  Finding found =
      std::accumulate(state->findings, state->findings + state->findingCount, nothingFound());
  if (found.firstBad < kMostElements) {
    Place place{.device = state->device, .stream = state->sideStream};
    reject(state->reader->fetchBadIndex(place, found.firstBad).describe());
  }
  return {found.sum, found.weightedSum};
}

} // namespace gnn::runtime
