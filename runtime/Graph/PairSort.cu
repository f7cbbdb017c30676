#include "runtime/Graph/PairSort.h"

#include "runtime/Graph/HostThreads.h"

#include <cub/device/device_radix_sort.cuh>

#include <algorithm>

namespace gnn::runtime {

static constexpr const char *kAction = "sorting the edges";

PairSort::PairSort(const Place &place, int64_t count, int bits, int64_t spareWords)
    : place(place), count(static_cast<uint32_t>(count)), bits(bits) {
  size_t scratchBytes = 0;
  if (place.isGpu() && count > 0) {
    cub::DoubleBuffer<uint32_t> noKeys;
    cub::DoubleBuffer<int32_t> noValues;
    checkCuda(cub::DeviceRadixSort::SortPairs(nullptr, scratchBytes, noKeys, noValues, this->count,
                                              0, bits, place.stream),
              kAction);
  }
  size_t bytes = count * sizeof(int32_t);
  memory = Buffer::several(
      place, {bytes, bytes, bytes, bytes, scratchBytes, spareWords * sizeof(int32_t)});
}

void PairSort::run() {
  if (count == 0 || bits == 0)
    return;
  cub::DoubleBuffer<uint32_t> keyArrays(keys(), static_cast<uint32_t *>(memory[1].data()));
  cub::DoubleBuffer<int32_t> valueArrays(values(), static_cast<int32_t *>(memory[3].data()));
  if (place.isGpu()) {
    size_t scratchBytes = memory[4].byteCount();
    checkCuda(cub::DeviceRadixSort::SortPairs(memory[4].data(), scratchBytes, keyArrays,
                                              valueArrays, count, 0, bits, place.stream),
              kAction);
    current = keyArrays.selector;
    return;
  }
  std::vector<uint64_t> wideKeys(keys(), keys() + count);
  sortOnHost(wideKeys, {values(), count});
  std::copy(wideKeys.begin(), wideKeys.end(), keys());
}

} // namespace gnn::runtime
