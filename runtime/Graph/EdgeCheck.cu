#include "runtime/Graph/EdgeCheck.h"

#include "runtime/Graph/Hashing.h"
#include "runtime/Graph/IndexArray.h"
#include "runtime/Support/Completion.h"

#include <cub/block/block_reduce.cuh>

#include <algorithm>
#include <atomic>
#include <thread>
#include <utility>

namespace gnn::runtime {
namespace {

constexpr const char *kAction = "checking the edges";
constexpr int kThreads = 256;
/// The edges that a thread loads at once, to keep enough bytes in flight.
constexpr int kBatch = 4;
constexpr int kChunk = kThreads * kBatch;
constexpr int64_t kMostBlocks = 512;
/// As many as fit a kernel's parameters.
constexpr int kMostLists = 120;
constexpr int64_t kNoEdge = INT64_MAX;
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
  /// Its list's number, times 2^32, plus its own.
  int64_t firstBad;
};

GNN_ANYWHERE constexpr Finding nothingFound() { return {0, 0, kNoEdge}; }

GNN_ANYWHERE bool isBelow(int64_t index, int64_t count) {
  return static_cast<uint64_t>(index) < static_cast<uint64_t>(count);
}

struct List {
  static List of(const EdgeCheck::Edges &edges) {
    IndexArray sources(edges.sources, "sources"), destinations(edges.destinations, "destinations");
    checkCounts(sources, destinations, edges.sourceCount, edges.destinationCount);
    if (sources.isWide != destinations.isWide)
      reject("the sources are ", nameOf(edges.sources.type), ", but the destinations are ",
             nameOf(edges.destinations.type));
    return {sources.data,
            destinations.data,
            static_cast<uint32_t>(sources.size),
            static_cast<int32_t>(edges.sourceCount),
            static_cast<int32_t>(edges.destinationCount),
            sources.isWide};
  }

  GNN_ANYWHERE uint32_t chunks() const { return divideRoundingUp<uint32_t>(count, kChunk); }

  IndexArray arrayAt(const void *ends) const {
    return {{const_cast<void *>(ends), isWide ? ElementType::I64 : ElementType::I32, {count}},
            "ends"};
  }

  BadIndex fetchBadIndex(const Place &place, int64_t edge) const {
    int64_t source = arrayAt(sources).fetch(place, edge);
    return isBelow(source, sourceCount)
               ? BadIndex{edge, arrayAt(destinations).fetch(place, edge), destinationCount, false}
               : BadIndex{edge, source, sourceCount, true};
  }

  const void *sources;
  const void *destinations;
  uint32_t count;
  int32_t sourceCount;
  int32_t destinationCount;
  bool isWide;
};

/// Where a single list is copied to, if it is.
struct Copy {
  int32_t *sources = nullptr;
  int32_t *destinations = nullptr;
};

GNN_ANYWHERE Finding examine(const List &list, int64_t number, Copy copy, uint32_t edge,
                             int64_t source, int64_t destination) {
  bool isGood = isBelow(source, list.sourceCount) && isBelow(destination, list.destinationCount);
  if (copy.sources) {
    copy.sources[edge] = isGood ? static_cast<int32_t>(source) : -1;
    copy.destinations[edge] = isGood ? static_cast<int32_t>(destination) : -1;
  }
  int64_t position = number << 32 | edge;
  uint64_t ends = static_cast<uint64_t>(source) << 32 | static_cast<uint32_t>(destination);
  uint64_t hash = scramble(ends + position * uint64_t{0xD1342543DE82EF95});
  return {hash, (hash ^ hash >> 32) * (2 * edge + 1), isGood ? kNoEdge : position};
}

Finding examineOnHost(const List &list, int64_t number, Copy copy) {
  IndexArray sources = list.arrayAt(list.sources), destinations = list.arrayAt(list.destinations);
  Finding found = nothingFound();
  for (uint32_t edge = 0; edge < list.count; ++edge)
    found = found + examine(list, number, copy, edge, sources[edge], destinations[edge]);
  return found;
}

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

/// The last block to finish makes any `report`, and leaves the tally ready for the next check.
__device__ void join(const Finding &found, Tally *tally, Report *report) {
  atomicAdd(&tally->sum, found.sum);
  atomicAdd(&tally->weightedSum, found.weightedSum);
  if (found.firstBad != kNoEdge)
    atomicMin(&tally->firstBad, found.firstBad);
  __threadfence();
  if (!report || atomicInc(&tally->blocks, gridDim.x - 1) != gridDim.x - 1)
    return;
  __threadfence();
  auto *firstBad = reinterpret_cast<unsigned long long *>(&tally->firstBad);
  report->found = {atomicExch(&tally->sum, 0), atomicExch(&tally->weightedSum, 0),
                   static_cast<int64_t>(atomicExch(firstBad, kNoEdge))};
  __threadfence_system();
  *static_cast<volatile int32_t *>(&report->isReady) = 1;
}

template <typename Index>
__device__ Finding examineChunks(const List &list, int64_t number, Copy copy, uint32_t firstChunk) {
  const auto *sources = static_cast<const Index *>(list.sources);
  const auto *destinations = static_cast<const Index *>(list.destinations);
  Finding found = nothingFound();
  for (uint32_t first = firstChunk * kChunk + threadIdx.x; first < list.count;
       first += gridDim.x * kChunk) {
    Index from[kBatch];
    Index to[kBatch];
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      // Streaming loads, so that the edges don't push the features out of the cache.
      uint32_t edge = min(first + i * kThreads, list.count - 1);
      from[i] = __ldcs(sources + edge);
      to[i] = __ldcs(destinations + edge);
    }
#pragma unroll
    for (int i = 0; i < kBatch; ++i)
      if (uint32_t edge = first + i * kThreads; edge < list.count)
        found = found + examine(list, number, copy, edge, from[i], to[i]);
  }
  return found;
}

template <int Capacity>
struct Lists {
  List lists[Capacity];
  int32_t first;
  int32_t count;
};

/// The blocks take the chunks of all the lists in turn.
template <int Capacity>
__global__ void __launch_bounds__(kThreads)
    checkEdges(const __grid_constant__ Lists<Capacity> given, Copy copy, Tally *tally,
               Report *report) {
  Finding found = nothingFound();
  uint32_t chunk = blockIdx.x;
  for (int i = 0; i < (Capacity > 1 ? given.count : 1); ++i) {
    const List &list = given.lists[i];
    found = found + (list.isWide ? examineChunks<int64_t>(list, given.first + i, copy, chunk)
                                 : examineChunks<int32_t>(list, given.first + i, copy, chunk));
    chunk = (chunk + gridDim.x - list.chunks() % gridDim.x) % gridDim.x;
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
    if (mark)
      (void)cudaEventDestroy(mark);
    if (sideStream)
      (void)cudaStreamDestroy(sideStream);
  }

  void checkPlace(const Place &given) const;
  /// Replaces the lists, once any unfinished check has stopped writing its report.
  void take(std::span<const Edges> given);
  void read(Copy copy);
  template <int Capacity>
  void launch(Copy copy) const;
  void wait() const;

  /// Where the last check was started.
  Place place;
  Report hostReport{};
  Report *report = &hostReport;
  Tally *tally = nullptr;
  std::vector<List> lists;
  bool isMarked = false;
  bool isStarted = false;
  /// Made by the first mark on a GPU.
  cudaEvent_t mark = nullptr;
  cudaStream_t sideStream = nullptr;
};

void EdgeCheck::State::checkPlace(const Place &given) const {
  if (given.device != place.device)
    reject("the edge check was made for another device than the place's");
  if (captureOn(given.stream))
    reject("edges can't be checked while a CUDA graph is being captured: make a quick graph");
  rejectReported(given.isGpu() ? threadMailbox() : nullptr);
}

void EdgeCheck::State::take(std::span<const Edges> given) {
  if (std::exchange(isStarted, false))
    wait();
  lists.resize(given.size());
  std::ranges::transform(given, lists.begin(), List::of);
}

template <int Capacity>
void EdgeCheck::State::launch(Copy copy) const {
  auto total = static_cast<int32_t>(lists.size());
  for (int32_t first = 0; first < total; first += Capacity) {
    Lists<Capacity> some{{}, first, std::min(total - first, Capacity)};
    std::copy_n(lists.begin() + first, some.count, some.lists);
    int64_t chunks = 0;
    for (const List &list : some.lists)
      chunks += list.chunks();
    checkEdges<<<std::clamp<int64_t>(chunks, 1, kMostBlocks), kThreads, 0, place.stream>>>(
        some, copy, tally, first + some.count == total ? report : nullptr);
    checkCuda(cudaGetLastError(), kAction);
  }
}

void EdgeCheck::State::read(Copy copy) {
  *report = {nothingFound(), !place.isGpu() || std::ranges::none_of(lists, &List::count)};
  for (int64_t i = 0; i < std::ssize(lists) && !place.isGpu(); ++i)
    report->found = report->found + examineOnHost(lists[i], i, copy);
  if (!report->isReady)
    lists.size() == 1 ? launch<1>(copy) : launch<kMostLists>(copy);
  isStarted = true;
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
  Tally empty{0, 0, kNoEdge, 0};
  checkCuda(cudaMemcpyAsync(state->tally, &empty, sizeof(Tally), cudaMemcpyHostToDevice,
                            cudaStreamPerThread),
            kAction);
  checkCuda(cudaStreamSynchronize(cudaStreamPerThread), kAction);
}

EdgeCheck::~EdgeCheck() = default;

std::optional<QuickEdges> EdgeCheck::start(const Place &place, const Edges &edges, bool copies) {
  DeviceScope scope(place);
  state->checkPlace(place);
  state->take({&edges, 1});
  state->place.stream = place.stream;
  if (!copies) {
    state->read({});
    return std::nullopt;
  }
  size_t bytes = state->lists.front().count * sizeof(int32_t);
  std::vector<Buffer> copy = Buffer::several(place, {bytes, bytes});
  state->read({static_cast<int32_t *>(copy[0].data()), static_cast<int32_t *>(copy[1].data())});
  return QuickEdges{edges.sourceCount,
                    edges.destinationCount,
                    copy[0],
                    copy[1],
                    {},
                    nullptr,
                    std::make_shared<Completion>(place)};
}

void EdgeCheck::mark(const Place &place) {
  DeviceScope scope(place);
  state->checkPlace(place);
  state->isMarked = !place.isGpu();
  if (state->isMarked)
    return;
  if (!state->sideStream) {
    // Its blocks go ahead of those that the marked stream has waiting.
    constexpr int kHighPriority = -1;
    OutsideCapture outside;
    checkCuda(
        cudaStreamCreateWithPriority(&state->sideStream, cudaStreamNonBlocking, kHighPriority),
        kAction);
  }
  if (!state->mark)
    checkCuda(cudaEventCreateWithFlags(&state->mark, cudaEventDisableTiming), kAction);
  checkCuda(cudaEventRecord(state->mark, place.stream), kAction);
  state->isMarked = true;
}

void EdgeCheck::startAtMark(std::span<const Edges> lists) {
  if (!state->isMarked)
    reject("the edge check has no mark to start at");
  DeviceScope scope(state->place);
  state->take(lists);
  state->place.stream = state->sideStream;
  if (state->mark)
    checkCuda(cudaStreamWaitEvent(state->sideStream, state->mark), kAction);
  state->read({});
}

Fingerprint EdgeCheck::finish() {
  if (!std::exchange(state->isStarted, false))
    reject("the edge check hasn't been started");
  state->wait();
  Finding found = state->report->found;
  if (found.firstBad != kNoEdge) {
    DeviceScope scope(state->place);
    int64_t list = found.firstBad >> 32, edge = found.firstBad & UINT32_MAX;
    reject(state->lists.size() > 1 ? concat("in list ", list, ", ") : "",
           state->lists[list].fetchBadIndex(state->place, edge).describe());
  }
  return {found.sum, found.weightedSum};
}

} // namespace gnn::runtime
