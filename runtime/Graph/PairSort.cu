#include "runtime/Graph/PairSort.h"

#include "runtime/Graph/HostThreads.h"
#include "runtime/Graph/Parallel.h"
#include "runtime/Support/CudaErrors.h"

#include <cooperative_groups.h>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/device/device_radix_sort.cuh>

#include <algorithm>

namespace gnn::runtime {
namespace {

constexpr const char *kAction = "sorting the edges";
/// A block has one tile of pairs, and a thread for each value of a digit.
constexpr int kMostDigitBits = 9, kThreads = 1 << kMostDigitBits;
constexpr int kPairsPerThread = 8, kTile = kThreads * kPairsPerThread;
constexpr int kBlocksPerSm = 2;

struct Pairs {
  uint32_t *keys;
  int32_t *values;
};

/// CUB's sort of a whole array takes about ten launches, and a mini-batch's step waits for the host
/// to make them. Here its sort of a tile does each pass, between two barriers for the whole grid.
__global__ void __launch_bounds__(kThreads, kBlocksPerSm)
    sortInOneLaunch(Pairs from, Pairs to, int count, int passes, int digitBits, int *tallies) {
  using Sort = cub::BlockRadixSort<uint32_t, kThreads, kPairsPerThread, int32_t>;
  using Scan = cub::BlockScan<int, kThreads>;
  __shared__ typename Sort::TempStorage sorting;
  __shared__ typename Scan::TempStorage scanning;
  __shared__ uint16_t digits[kTile];
  __shared__ int moves[kThreads];
  int thread = threadIdx.x, block = blockIdx.x, size = min(count - block * kTile, kTile);
  for (int shift = 0; shift < passes * digitBits; shift += digitBits) {
    uint32_t keys[kPairsPerThread];
    int32_t values[kPairsPerThread];
    for (int i = 0, at = thread * kPairsPerThread; i < kPairsPerThread; ++i, ++at) {
      keys[i] = at < size ? from.keys[block * kTile + at] : ~0U;
      values[i] = at < size ? from.values[block * kTile + at] : 0;
    }
    Sort(sorting).SortBlockedToStriped(keys, values, shift, shift + digitBits);
    for (int i = 0; i < kPairsPerThread; ++i)
      digits[i * kThreads + thread] = keys[i] >> shift & ((1 << digitBits) - 1);
    __syncthreads();
    auto startOf = [&](int digit) {
      return firstWhere(size, [&](int64_t at) { return digits[at] >= digit; });
    };
    int start = startOf(thread);
    tallies[block * kThreads + thread] = startOf(thread + 1) - start;
    cooperative_groups::this_grid().sync();

    int inAll = 0, inEarlierTiles = 0, withLowerDigits = 0;
#pragma unroll 16
    for (int other = 0; other < (thread >> digitBits ? 0 : gridDim.x); ++other) {
      int tally = tallies[other * kThreads + thread];
      inAll += tally;
      inEarlierTiles += other < block ? tally : 0;
    }
    Scan(scanning).ExclusiveSum(inAll, withLowerDigits);
    moves[thread] = withLowerDigits + inEarlierTiles - start;
    __syncthreads();
    for (int i = 0, at = thread; i < kPairsPerThread; ++i, at += kThreads)
      if (at < size) {
        to.keys[at + moves[digits[at]]] = keys[i];
        to.values[at + moves[digits[at]]] = values[i];
      }
    from = cuda::std::exchange(to, from);
    cooperative_groups::this_grid().sync();
  }
}

/// 0 if they wouldn't all be on the GPU at once.
int countTiles(const Place &place, int64_t count) {
  if (!place.isGpu() || !gpuAttribute(place.device, cudaDevAttrCooperativeLaunch))
    return 0;
  int64_t tiles = divideRoundingUp<int64_t>(count, kTile);
  int sms = gpuAttribute(place.device, cudaDevAttrMultiProcessorCount);
  return tiles <= sms * kBlocksPerSm ? static_cast<int>(tiles) : 0;
}

} // namespace

PairSort::PairSort(const Place &place, int64_t count, int bits, int64_t spareWords)
    : place(place), count(static_cast<uint32_t>(count)), bits(bits),
      tiles(countTiles(place, count)) {
  size_t bytes = count * sizeof(int32_t);
  memory = Buffer::several(place, {bytes, bytes, bytes, bytes, tiles * kThreads * sizeof(int),
                                   spareWords * sizeof(int32_t)});
}

void PairSort::run() {
  if (count == 0 || bits == 0)
    return;
  if (!place.isGpu()) {
    std::vector<uint64_t> wideKeys(keys(), keys() + count);
    sortOnHost(wideKeys, {values(), count});
    std::copy(wideKeys.begin(), wideKeys.end(), keys());
    return;
  }
  Pairs given{keys(), values()};
  Pairs other{static_cast<uint32_t *>(memory[1].data()), static_cast<int32_t *>(memory[3].data())};
  if (tiles > 0) {
    int passes = divideRoundingUp(bits, kMostDigitBits), digitBits = divideRoundingUp(bits, passes);
    void *tallies = memory[4].data();
    void *arguments[] = {&given, &other, &count, &passes, &digitBits, &tallies};
    cudaError_t status =
        cudaLaunchCooperativeKernel(sortInOneLaunch, tiles, kThreads, arguments, 0, place.stream);
    if (status != cudaErrorCooperativeLaunchTooLarge) {
      checkCuda(status, kAction);
      current = passes % 2;
      return;
    }
    (void)cudaGetLastError(); // The stream has only a part of the GPU.
  }
  cub::DoubleBuffer keyArrays(given.keys, other.keys);
  cub::DoubleBuffer valueArrays(given.values, other.values);
  size_t scratchBytes = 0;
  auto sort = [&](void *scratch) {
    checkCuda(cub::DeviceRadixSort::SortPairs(scratch, scratchBytes, keyArrays, valueArrays, count,
                                              0, bits, place.stream),
              kAction);
  };
  sort(nullptr);
  sort(Buffer(place, scratchBytes).data());
  current = keyArrays.selector;
}

} // namespace gnn::runtime
