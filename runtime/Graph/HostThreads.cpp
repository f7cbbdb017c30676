#include "runtime/Graph/HostThreads.h"

// Boost calls std::get_temporary_buffer.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#include <boost/sort/block_indirect_sort/block_indirect_sort.hpp>

#include <algorithm>
#include <atomic>
#include <thread>
#include <tuple>
#include <vector>

namespace gnn::runtime {

/// Starting a thread takes about as long as this many elements.
constexpr int64_t kLeastPerThread = 1 << 15;
/// Threads take ranges in turn, since a hub's elements are slower than the others.
constexpr int64_t kRangesPerThread = 16;

static uint32_t threadsFor(int64_t elements) {
  static const int64_t cores = std::max(std::thread::hardware_concurrency(), 1U);
  return static_cast<uint32_t>(std::clamp<int64_t>(elements / kLeastPerThread, 1, cores));
}

void forEachRange(int64_t count, int64_t weight,
                  const std::function<void(int64_t, int64_t)> &body) {
  uint32_t threads = threadsFor(count * weight);
  if (threads == 1)
    return body(0, count);
  int64_t size = count / (threads * kRangesPerThread) + 1;
  std::atomic<int64_t> next = 0;
  auto work = [&] {
    for (int64_t begin = next.fetch_add(size); begin < count; begin = next.fetch_add(size))
      body(begin, std::min(begin + size, count));
  };
  std::vector<std::jthread> helpers(threads - 1);
  for (std::jthread &helper : helpers)
    helper = std::jthread(work);
  work();
}

void sortOnHost(std::span<uint64_t> keys) {
  boost::sort::block_indirect_sort(keys.begin(), keys.end(), threadsFor(std::ssize(keys)));
}

void sortOnHost(std::span<uint64_t> keys, std::span<int32_t> values) {
  // Nodes with no edges keep their order, so a graph of mostly those has little to sort.
  if (std::ranges::is_sorted(keys))
    return;
  // With its position in it, no two entries tie.
  std::vector<std::tuple<uint64_t, uint32_t, int32_t>> entries(keys.size());
  for (uint32_t i = 0; i < entries.size(); ++i)
    entries[i] = {keys[i], i, values[i]};
  boost::sort::block_indirect_sort(entries.begin(), entries.end(), threadsFor(std::ssize(keys)));
  for (size_t i = 0; i < entries.size(); ++i)
    std::tie(keys[i], std::ignore, values[i]) = entries[i];
}

} // namespace gnn::runtime
