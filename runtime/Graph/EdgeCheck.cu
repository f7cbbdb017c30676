#include "runtime/Graph/EdgeCheck.h"

#include "runtime/Graph/Hashing.h"
#include "runtime/Graph/IndexArray.h"
#include "runtime/Support/Completion.h"

#include <cub/block/block_reduce.cuh>

#include <atomic>
#include <thread>
#include <utility>

namespace gnn::runtime {
namespace {

constexpr const char *kAction = "checking the edges";
constexpr int kThreads = 256;
/// The edges that a thread loads at once, to keep enough bytes in flight.
constexpr int kBatch = 4;
constexpr int64_t kMostBlocks = 512;
/// How often a waiting thread looks for the report, between asking whether the GPU has failed.
constexpr int kLooks = 1 << 14;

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

/// In GPU memory: what the blocks that have finished have found.
struct Tally {
  unsigned long long sum;
  unsigned long long weightedSum;
  long long firstBad;
  unsigned blocks;
};

/// In host memory. Watching it takes several microseconds less than recording an event does.
struct Report {
  Finding found;
  int32_t isReady;
};

/// The last block to finish reports, and leaves the tally ready for the next check.
__device__ void join(const Finding &found, Tally *tally, Report *report) {
  atomicAdd(&tally->sum, found.sum);
  atomicAdd(&tally->weightedSum, found.weightedSum);
  if (found.firstBad < kMostElements)
    atomicMin(&tally->firstBad, found.firstBad);
  __threadfence();
  if (atomicInc(&tally->blocks, gridDim.x - 1) != gridDim.x - 1)
    return;
  __threadfence();
  auto *firstBad = reinterpret_cast<unsigned long long *>(&tally->firstBad);
  report->found = {atomicExch(&tally->sum, 0), atomicExch(&tally->weightedSum, 0),
                   static_cast<int64_t>(atomicExch(firstBad, kMostElements))};
  __threadfence_system();
  *static_cast<volatile int32_t *>(&report->isReady) = 1;
}

template <typename Index>
__global__ void __launch_bounds__(kThreads)
    checkEdges(Reader reader, Tally *tally, Report *report) {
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
    join(found, tally, report);
}

} // namespace

struct EdgeCheck::State {
  ~State() {
    if (place.device == Place::kHost)
      return;
    OutsideCapture scope;
    (void)cudaFree(tally);
    (void)cudaFreeHost(report);
  }

  void read(const Reader &edges);
  void wait() const;

  /// Where the last check was started.
  Place place;
  Report hostReport{};
  Report *report = &hostReport;
  Tally *tally = nullptr;
  /// Set between a start and its finish.
  std::optional<Reader> reader;
};

void EdgeCheck::State::read(const Reader &edges) {
  int64_t count = edges.sources.size;
  *report = {nothingFound(), !place.isGpu() || count == 0};
  for (int64_t edge = 0; edge < count && !place.isGpu(); ++edge)
    report->found = report->found + edges.examine(static_cast<uint32_t>(edge), edges.sources[edge],
                                                  edges.destinations[edge]);
  if (report->isReady)
    return;
  int64_t blocks = std::min(divideRoundingUp<int64_t>(count, kThreads * kBatch), kMostBlocks);
  auto *kernel = edges.sources.isWide ? checkEdges<int64_t> : checkEdges<int32_t>;
  kernel<<<blocks, kThreads, 0, place.stream>>>(edges, tally, report);
  checkCuda(cudaGetLastError(), kAction);
}

void EdgeCheck::State::wait() const {
  std::atomic_ref isReady(report->isReady);
  while (true) {
    for (int look = 0; look < kLooks; ++look)
      if (isReady.load(std::memory_order_acquire))
        return;
    DeviceScope scope(place);
    OutsideCapture outside;
    cudaError_t status = cudaStreamQuery(place.stream);
    (void)cudaGetLastError(); // Not being ready is no error.
    if (status != cudaErrorNotReady)
      checkCuda(status, kAction);
    std::this_thread::yield();
  }
}

EdgeCheck::EdgeCheck(int device) : state(new State{{.device = device}}) {
  if (device == Place::kHost)
    return;
  DeviceScope scope(state->place);
  OutsideCapture outside;
  state->report = nullptr;
  checkCuda(cudaHostAlloc(&state->report, sizeof(Report), cudaHostAllocMapped),
            "allocating pinned memory");
  checkCuda(cudaMalloc(&state->tally, sizeof(Tally)), kAction);
  Tally empty{0, 0, kMostElements, 0};
  checkCuda(cudaMemcpyAsync(state->tally, &empty, sizeof(Tally), cudaMemcpyHostToDevice,
                            cudaStreamPerThread),
            kAction);
  checkCuda(cudaStreamSynchronize(cudaStreamPerThread), kAction);
}

EdgeCheck::~EdgeCheck() = default;

std::optional<QuickEdges> EdgeCheck::start(const Place &place, const TensorView &sources,
                                           const TensorView &destinations, int64_t sourceCount,
                                           int64_t destinationCount, bool copies) {
  if (place.device != state->place.device)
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
  // A check that was never finished may still be writing its report.
  if (std::exchange(state->reader, std::nullopt))
    state->wait();

  std::vector<Buffer> copy;
  if (copies) {
    size_t bytes = reader.sources.size * sizeof(int32_t);
    copy = Buffer::several(place, {bytes, bytes});
    reader.copiedSources = static_cast<int32_t *>(copy[0].data());
    reader.copiedDestinations = static_cast<int32_t *>(copy[1].data());
  }
  state->place.stream = place.stream;
  state->read(reader);
  state->reader = reader;
  if (!copies)
    return std::nullopt;
  return QuickEdges{sourceCount,
                    destinationCount,
                    copy[0],
                    copy[1],
                    {},
                    nullptr,
                    std::make_shared<Completion>(place)};
}

Fingerprint EdgeCheck::finish() {
  std::optional<Reader> reader = std::exchange(state->reader, std::nullopt);
  if (!reader)
    reject("the edge check hasn't been started");
  state->wait();
  Finding found = state->report->found;
  if (found.firstBad < kMostElements) {
    DeviceScope scope(state->place);
    reject(reader->fetchBadIndex(state->place, found.firstBad).describe());
  }
  return {found.sum, found.weightedSum};
}

} // namespace gnn::runtime
