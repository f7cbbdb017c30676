#include "runtime/Graph/Parallel.h"

#include "runtime/Graph/Hashing.h"

#include <gmock/gmock.h>

namespace gnn::runtime {
namespace {

using testing::ElementsAre;

TEST(SortPairs, IsStableOnTheHostWhetherOrNotTheKeysAreSorted) {
  auto sortedValues = [](const std::vector<uint64_t> &given) {
    Place host;
    Array<uint64_t> keys = copyTo(host, given);
    Array<int32_t> values = copyTo<int32_t>(host, {9, 8, 7, 6});
    sortPairs(host, keys, values, /*bits=*/2);
    EXPECT_THAT(copyToHost(host, keys), ElementsAre(0, 1, 1, 2));
    return copyToHost(host, values);
  };
  EXPECT_THAT(sortedValues({0, 1, 1, 2}), ElementsAre(9, 8, 7, 6));
  EXPECT_THAT(sortedValues({1, 1, 2, 0}), ElementsAre(6, 9, 8, 7));
}

// Enough for several threads.
constexpr int32_t kMany = 1 << 19;

TEST(SortPairs, IsStableOnSeveralThreads) {
  Place host;
  auto keyOf = [](int64_t index) { return scramble(index) % 1000; };
  Array<uint64_t> keys = tabulate<uint64_t>(host, kMany, keyOf);
  Array<int32_t> values = indicesBelow(host, kMany);
  std::vector<int32_t> expected = copyToHost(host, values);
  std::ranges::sort(expected, {}, [&](int32_t index) { return std::pair(keyOf(index), index); });
  sortPairs(host, keys, values, /*bits=*/10);
  EXPECT_EQ(copyToHost(host, values), expected);
}

TEST(ForEach, LosesNoUpdateOnSeveralThreads) {
  int32_t count = 0, largest = 0, claimed = 0;
  std::vector slots(kMany / 64, kVacant<uint32_t>);
  forEach(Place(), kMany, [&](int64_t index) {
    addTo(&count, 1);
    raiseTo(&largest, static_cast<int32_t>(index));
    addTo(&claimed, claim(&slots[index % slots.size()], static_cast<uint32_t>(index)));
  });
  EXPECT_EQ(count, kMany);
  EXPECT_EQ(largest, kMany - 1);
  EXPECT_EQ(claimed, slots.size());
}

} // namespace
} // namespace gnn::runtime
