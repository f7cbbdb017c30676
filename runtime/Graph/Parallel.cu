#include "runtime/Graph/Parallel.h"

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include <numeric>

namespace gnn::runtime {

/// Calls a CUB algorithm twice: to learn how much scratch it needs, and to run.
template <typename Algorithm>
static void runWithScratch(const Place &place, Algorithm algorithm) {
  size_t bytes = 0;
  checkCuda(algorithm(nullptr, bytes), "preparing the graph");
  Buffer scratch(place, bytes);
  checkCuda(algorithm(scratch.data(), bytes), "preparing the graph");
}

Array<int32_t> indicesBelow(const Place &place, int64_t count) {
  return tabulate<int32_t>(place, count,
                           [] GNN_ANYWHERE(int64_t index) { return static_cast<int32_t>(index); });
}

Array<int32_t> positionsIn(const Place &place, const Array<int32_t> &orderArray) {
  Array<int32_t> result(place, orderArray.size());
  const int32_t *order = orderArray.data();
  int32_t *positions = result.data();
  forEach(place, result.size(), [=] GNN_ANYWHERE(int64_t position) {
    positions[order[position]] = static_cast<int32_t>(position);
  });
  return result;
}

void exclusiveSum(const Place &place, Array<int32_t> &values) {
  int32_t *data = values.data();
  if (!place.isGpu()) {
    std::exclusive_scan(data, data + values.size(), data, 0);
    return;
  }
  runWithScratch(place, [&](void *scratch, size_t &bytes) {
    return cub::DeviceScan::ExclusiveSum(scratch, bytes, data, static_cast<uint32_t>(values.size()),
                                         place.stream);
  });
}

void sortKeys(const Place &place, Array<uint64_t> &keys, int bits) {
  if (!place.isGpu())
    return sortOnHost(std::span(keys.data(), keys.size()));
  Array<uint64_t> spare(place, keys.size());
  cub::DoubleBuffer<uint64_t> buffers(keys.data(), spare.data());
  runWithScratch(place, [&](void *scratch, size_t &bytes) {
    return cub::DeviceRadixSort::SortKeys(
        scratch, bytes, buffers, static_cast<uint32_t>(keys.size()), 0, bits, place.stream);
  });
  if (buffers.selector)
    keys = spare;
}

void sortPairs(const Place &place, Array<uint64_t> &keys, Array<int32_t> &values, int bits) {
  if (!place.isGpu())
    return sortOnHost(std::span(keys.data(), keys.size()), std::span(values.data(), keys.size()));
  Array<uint64_t> spareKeys(place, keys.size());
  Array<int32_t> spareValues(place, values.size());
  cub::DoubleBuffer<uint64_t> keyBuffers(keys.data(), spareKeys.data());
  cub::DoubleBuffer<int32_t> valueBuffers(values.data(), spareValues.data());
  runWithScratch(place, [&](void *scratch, size_t &bytes) {
    return cub::DeviceRadixSort::SortPairs(scratch, bytes, keyBuffers, valueBuffers,
                                           static_cast<uint32_t>(keys.size()), 0, bits,
                                           place.stream);
  });
  if (keyBuffers.selector)
    keys = spareKeys;
  if (valueBuffers.selector)
    values = spareValues;
}

} // namespace gnn::runtime
