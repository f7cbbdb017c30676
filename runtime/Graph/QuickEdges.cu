#include "runtime/Graph/QuickEdges.h"

#include "runtime/Graph/IndexArray.h"
#include "runtime/Support/Completion.h"

#include <atomic>
#include <memory>

namespace gnn::runtime {

/// Host memory in which a GPU reports a bad index, so that no one need wait to hear of it.
struct Mailbox {
  GNN_ANYWHERE void post(const BadIndex &index) {
    volatile int32_t &flag = isFull;
    if (flag)
      return;
    held = index;
#ifdef __CUDA_ARCH__
    __threadfence_system();
#endif
    flag = 1;
  }

  BadIndex held;
  int32_t isFull;
};

/// One to a thread, so that a thread's bad input doesn't fail another's calls. They are never
/// freed, since a CUDA graph may post to one at any time. Past 1024 threads, they are shared.
Mailbox *threadMailbox() {
  constexpr size_t kCount = 1024;
  static auto *const all = [] {
    OutsideCapture scope;
    void *memory = nullptr;
    checkCuda(cudaHostAlloc(&memory, kCount * sizeof(Mailbox),
                            cudaHostAllocPortable | cudaHostAllocMapped),
              "allocating pinned memory");
    std::uninitialized_value_construct_n(static_cast<Mailbox *>(memory), kCount);
    return static_cast<Mailbox *>(memory);
  }();
  static std::atomic<size_t> taken;
  thread_local Mailbox *const own = all + taken++ % kCount;
  return own;
}

namespace {

TensorView viewOf(const Buffer &indices, int64_t size) {
  return {indices.data(), ElementType::I32, {size}};
}

#ifdef __CUDACC__
/// As many results as one launch takes.
struct Results {
  static constexpr int kMost = 16;

  uint16_t *starts[kMost];
  size_t halfWords[kMost];
  int count;
};

__global__ void poisonKernel(const BadIndex *firstBad, const __grid_constant__ Results results) {
  if (firstBad->edge < 0)
    return;
  // All ones is a NaN in every floating-point type.
  for (int i = 0; i < results.count; ++i)
    for (size_t at = blockIdx.x * blockDim.x + threadIdx.x; at < results.halfWords[i];
         at += gridDim.x * blockDim.x)
      results.starts[i][at] = 0xFFFF;
}
#endif

} // namespace

void rejectReported(Mailbox *mailbox) {
  if (!mailbox || !std::atomic_ref(mailbox->isFull).load())
    return;
  BadIndex index = mailbox->held;
  if (std::atomic_ref(mailbox->isFull).exchange(0))
    reject("the results for an edge list that was given earlier are NaN: ", index.describe());
}

QuickEdges QuickEdges::copy(const Place &place, const TensorView &sources,
                            const TensorView &destinations, int64_t sourceCount,
                            int64_t destinationCount) {
  IndexArray from(sources, "sources");
  IndexArray to(destinations, "destinations");
  checkCounts(from, to, sourceCount, destinationCount);
  Mailbox *mailbox = place.isGpu() ? threadMailbox() : nullptr;
  rejectReported(mailbox);

  size_t bytes = from.size * sizeof(int32_t);
  std::vector<Buffer> memory = Buffer::several(place, {bytes, bytes, sizeof(BadIndex)});
  auto *ownSources = static_cast<int32_t *>(memory[0].data());
  auto *ownDestinations = static_cast<int32_t *>(memory[1].data());
  auto *firstBad = static_cast<BadIndex *>(memory[2].data());
  fillBytes(place, memory[2], 0xFF);
  forEach(place, from.size, [=] GNN_ANYWHERE(int64_t edge) {
    auto hasBadSource = [&](int64_t at) { return from[at] < 0 || from[at] >= sourceCount; };
    auto isBad = [&](int64_t at) {
      return hasBadSource(at) || to[at] < 0 || to[at] >= destinationCount;
    };
    bool isMasked = isBad(edge);
    ownSources[edge] = isMasked ? -1 : static_cast<int32_t>(from[edge]);
    ownDestinations[edge] = isMasked ? -1 : static_cast<int32_t>(to[edge]);
    if (!isMasked)
      return;
    // Only the first reports. Looking back for another is slow, but costs good edges nothing.
    for (int64_t earlier = edge - 1; earlier >= 0; --earlier)
      if (isBad(earlier))
        return;
    *firstBad = hasBadSource(edge) ? BadIndex{edge, from[edge], sourceCount, true}
                                   : BadIndex{edge, to[edge], destinationCount, false};
    if (mailbox)
      mailbox->post(*firstBad);
  });
  QuickEdges edges{sourceCount,
                   destinationCount,
                   memory[0],
                   memory[1],
                   memory[2],
                   mailbox,
                   std::make_shared<Completion>(place)};
  if (!place.isGpu())
    edges.check(place);
  return edges;
}

QuickEdges QuickEdges::reversed() const {
  QuickEdges result = *this;
  std::swap(result.sourceCount, result.destinationCount);
  std::swap(result.sources, result.destinations);
  return result;
}

void QuickEdges::check(const Place &place) const {
  if (captureOn(place.stream))
    reject("a quick graph can't be checked or planned in full while a CUDA graph is being "
           "captured; tiles and reordering need a full plan");
  completion->precede(place.stream);
  const auto *nodes = static_cast<const int32_t *>(sources.data());
  if (findFirst(place, size(), [=] GNN_ANYWHERE(int64_t edge) { return nodes[edge] < 0; }) ==
      size())
    return;
  if (!firstBad.data())
    reject("the graph's edges have an index that is out of range");
  BadIndex index = read(place, static_cast<const BadIndex *>(firstBad.data()));
  if (mailbox && mailbox->held == index)
    std::atomic_ref(mailbox->isFull).store(0);
  reject(index.describe());
}

Adjacency QuickEdges::adjacency(const Place &place) const {
  check(place);
  return Adjacency::fromEdges(place, viewOf(sources, size()), viewOf(destinations, size()),
                              sourceCount, destinationCount);
}

void QuickEdges::copyTo(const Place &place, int64_t *from, int64_t *to) const {
  completion->precede(place.stream);
  const auto *ownSources = static_cast<const int32_t *>(sources.data());
  const auto *ownDestinations = static_cast<const int32_t *>(destinations.data());
  forEach(place, size(), [=] GNN_ANYWHERE(int64_t edge) {
    from[edge] = ownSources[edge];
    to[edge] = ownDestinations[edge];
  });
}

void QuickEdges::expect(const Place &place, const TensorView &from, const TensorView &to) const {
  IndexArray givenSources(from, "sources");
  IndexArray givenDestinations(to, "destinations");
  if (givenSources.size != size() || givenDestinations.size != size())
    reject("the graph has ", size(), " edges, but there are ", givenSources.size, " sources and ",
           givenDestinations.size, " destinations");
  if (!mailbox)
    reject("edges can be compared only with a graph from gnncGraphQuickFromEdges, on a GPU");
  completion->precede(place.stream);
  const auto *ownSources = static_cast<const int32_t *>(sources.data());
  const auto *ownDestinations = static_cast<const int32_t *>(destinations.data());
  auto *fault = static_cast<BadIndex *>(firstBad.data());
  Mailbox *reportTo = mailbox;
  forEach(place, size(), [=] GNN_ANYWHERE(int64_t edge) {
    bool isSame =
        givenSources[edge] == ownSources[edge] && givenDestinations[edge] == ownDestinations[edge];
    // Threads that race here all write the same.
    if (isSame || fault->edge >= 0)
      return;
    *fault = BadIndex::changed();
    reportTo->post(BadIndex::changed());
  });
}

void QuickEdges::poisonIfBad([[maybe_unused]] const Place &place,
                             [[maybe_unused]] std::span<const std::span<std::byte>> results) const {
#ifdef __CUDACC__
  completion->precede(place.stream);
  for (size_t first = 0; first < results.size(); first += Results::kMost) {
    Results batch{};
    batch.count = static_cast<int>(std::min<size_t>(Results::kMost, results.size() - first));
    for (int i = 0; i < batch.count; ++i) {
      batch.starts[i] = reinterpret_cast<uint16_t *>(results[first + i].data());
      batch.halfWords[i] = results[first + i].size() / 2;
    }
    poisonKernel<<<64, 256, 0, place.stream>>>(static_cast<const BadIndex *>(firstBad.data()),
                                               batch);
    checkCuda(cudaGetLastError(), "checking the graph");
  }
#endif
}

} // namespace gnn::runtime
