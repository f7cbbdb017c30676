// Data-parallel steps that run at a place. Plans are written once in these terms, and nvcc compiles
// them for both the host and the GPU. Only integers are combined, so every result is deterministic.
#ifndef GNN_RUNTIME_GRAPH_PARALLEL_H
#define GNN_RUNTIME_GRAPH_PARALLEL_H

#include "runtime/Graph/HostThreads.h"
#include "runtime/Support/Memory.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdint>
#include <type_traits>
#include <vector>

#define GNN_ANYWHERE __host__ __device__

namespace gnn::runtime {

/// Uninitialized elements at a place, shared between the array's copies.
template <typename T>
class Array {
public:
  Array() = default;
  Array(const Place &place, int64_t size) : storage(place, size * sizeof(T)) {}

  T *data() const { return static_cast<T *>(storage.data()); }
  int64_t size() const { return static_cast<int64_t>(storage.byteCount() / sizeof(T)); }
  const Buffer &buffer() const { return storage; }

private:
  Buffer storage;
};

template <typename T>
GNN_ANYWHERE constexpr T divideRoundingUp(T value, T divisor) {
  return value / divisor + (value % divisor != 0);
}

/// The bits that hold any index below `count`.
inline int bitsFor(int64_t count) {
  return static_cast<int>(std::bit_width(static_cast<uint64_t>(std::max<int64_t>(count, 1) - 1)));
}

#ifdef __CUDACC__
template <typename Body>
__global__ void forEachKernel(int64_t count, Body body) {
  int64_t index = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (index < count)
    body(index);
}
#endif

/// Calls `body` with each index below `count`, in any order and on several threads. `weight` is
/// how many elements each call handles.
template <typename Body>
void forEach(const Place &place, int64_t count, Body body, int64_t weight = 1) {
#ifdef __CUDACC__
  if (place.isGpu() && count > 0) {
    constexpr int64_t kThreads = 256;
    forEachKernel<<<divideRoundingUp(count, kThreads), kThreads, 0, place.stream>>>(count, body);
    return checkCuda(cudaGetLastError(), "preparing the graph");
  }
#endif
  if (!place.isGpu())
    forEachRange(count, weight, [&](int64_t begin, int64_t end) {
      for (int64_t index = begin; index < end; ++index)
        body(index);
    });
}

/// The array of `element(0)` to `element(count - 1)`.
template <typename T, typename Element>
Array<T> tabulate(const Place &place, int64_t count, Element element) {
  Array<T> result(place, count);
  T *data = result.data();
  forEach(place, count, [=] GNN_ANYWHERE(int64_t index) { data[index] = element(index); });
  return result;
}

/// Static, since nvcc keeps a lambda's host code per file: files must not share an instance.
template <typename T>
static Array<T> filled(const Place &place, int64_t count, T value) {
  return tabulate<T>(place, count, [=] GNN_ANYWHERE(int64_t) { return value; });
}

/// 0, 1, ..., `count - 1`.
Array<int32_t> indicesBelow(const Place &place, int64_t count);

/// Where each index stands in a permutation.
Array<int32_t> positionsIn(const Place &place, const Array<int32_t> &order);

template <typename T>
std::vector<T> copyToHost(const Place &place, const Array<T> &array) {
  std::vector<T> result(array.size());
  copyAndWait(place, result.data(), array.data(), array.buffer().byteCount());
  return result;
}

template <typename T>
Array<T> copyTo(const Place &place, const std::vector<T> &values) {
  Array<T> result(place, std::ssize(values));
  copyAndWait(place, result.data(), values.data(), result.buffer().byteCount());
  return result;
}

/// Waits for one element.
template <typename T>
T read(const Place &place, const T *element) {
  T value;
  copyAndWait(place, &value, element, sizeof(T));
  return value;
}

/// Replaces each element by the sum of those before it.
void exclusiveSum(const Place &place, Array<int32_t> &values);
/// Sorts by the keys' low `bits` bits; their other bits must be zero.
void sortKeys(const Place &place, Array<uint64_t> &keys, int bits);
/// As sortKeys, and stable.
void sortPairs(const Place &place, Array<uint64_t> &keys, Array<int32_t> &values, int bits);

/// Where consecutive runs of `length(0)` to `length(count - 1)` elements start, then their total.
struct Offsets {
  const int32_t *data() const { return starts.data(); }

  Array<int32_t> starts;
  int32_t total = 0;
};

template <typename Length>
Offsets offsetsOf(const Place &place, int64_t count, Length length) {
  Array<int32_t> starts = tabulate<int32_t>(place, count + 1, [=] GNN_ANYWHERE(int64_t index) {
    return index < count ? static_cast<int32_t>(length(index)) : 0;
  });
  exclusiveSum(place, starts);
  return {starts, read(place, starts.data() + count)};
}

/// The first index below `count` at which `holds`, or `count`. It must hold from there on.
template <typename Predicate>
GNN_ANYWHERE int32_t firstWhere(int64_t count, Predicate holds) {
  int64_t low = 0;
  for (int64_t high = count; low < high;) {
    int64_t middle = (low + high) / 2;
    if (holds(middle))
      high = middle;
    else
      low = middle + 1;
  }
  return static_cast<int32_t>(low);
}

/// Which of `count` runs holds `element`.
GNN_ANYWHERE inline int32_t runOf(const int32_t *starts, int64_t count, int64_t element) {
  return firstWhere(count, [=](int64_t run) { return starts[run + 1] > element; });
}

/// Calls `body` with the run and index of each of the `total` elements in `count` runs. A few
/// neighbouring elements share one search for their run.
template <typename Body>
void forEachInRuns(const Place &place, const int32_t *starts, int64_t count, int64_t total,
                   Body body) {
  int64_t batch = place.isGpu() ? 4 : 1024;
  auto visitBatch = [=] GNN_ANYWHERE(int64_t index) {
    int32_t run = runOf(starts, count, index * batch);
    int64_t end = std::min((index + 1) * batch, total);
    for (int64_t element = index * batch; element < end; ++element) {
      if (element == starts[run + 1])
        run = element < starts[run + 2] ? run + 1 : runOf(starts, count, element);
      body(run, element);
    }
  };
  forEach(place, divideRoundingUp(total, batch), visitBatch, batch);
}

GNN_ANYWHERE inline void addTo(int32_t *shared, int32_t value) {
#ifdef __CUDA_ARCH__
  atomicAdd(shared, value);
#else
  std::atomic_ref(*shared).fetch_add(value, std::memory_order_relaxed);
#endif
}

template <typename T>
GNN_ANYWHERE void raiseTo(T *shared, std::type_identity_t<T> value) {
#ifdef __CUDA_ARCH__
  if (value > *shared)
    atomicMax(shared, value);
#else
  std::atomic_ref largest(*shared);
  for (T held = largest; value > held && !largest.compare_exchange_weak(held, value);) {
  }
#endif
}

GNN_ANYWHERE inline void setBits(uint32_t *shared, uint32_t bits) {
#ifdef __CUDA_ARCH__
  atomicOr(shared, bits);
#else
  std::atomic_ref(*shared).fetch_or(bits, std::memory_order_relaxed);
#endif
}

/// The largest of `floor` and `value(0)` to `value(count - 1)`.
template <typename Value>
int32_t maximumOf(const Place &place, int64_t count, int32_t floor, Value value) {
  Array<int32_t> result = filled(place, 1, floor);
  int32_t *largest = result.data();
  forEach(place, count, [=] GNN_ANYWHERE(int64_t index) { raiseTo(largest, value(index)); });
  return read(place, largest);
}

} // namespace gnn::runtime

#endif
