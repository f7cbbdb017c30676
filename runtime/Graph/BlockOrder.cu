#include "runtime/Graph/BlockOrder.h"

namespace gnn::runtime {

Array<int32_t> orderBlocks(const Place &place, const Offsets &times, int64_t atOnce) {
  constexpr int kBits = 48;
  int64_t count = times.starts.size() - 1, total = times.total;
  const int32_t *before = times.data();
  auto keys = tabulate<uint64_t>(place, count, [=] GNN_ANYWHERE(int64_t block) {
    int64_t workLeft =
        std::max(total - before[block], atOnce * (before[block + 1] - before[block]));
    return ~static_cast<uint64_t>(workLeft) & ((uint64_t{1} << kBits) - 1);
  });
  Array<int32_t> order = indicesBelow(place, count);
  sortPairs(place, keys, order, kBits);
  return order;
}

} // namespace gnn::runtime
