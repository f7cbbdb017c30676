#include "runtime/Graph/BlockOrder.h"

#include "test/Runtime/Graph/Samples.h"

namespace gnn::runtime {
namespace {

using testing::ElementsAre;

Indices orderOf(const Indices &times, int64_t atOnce) {
  Offsets offsets = offsetsOf(kHost, std::ssize(times), [&](int64_t at) { return times[at]; });
  return copyToHost(kHost, orderBlocks(kHost, offsets, atOnce));
}

TEST(BlockOrder, KeepsTheOrderOfEqualBlocks) { EXPECT_EQ(orderOf(Indices(50, 3), 8), upTo(50)); }

TEST(BlockOrder, StartsALongBlockJustInTimeToEndWithTheRest) {
  EXPECT_THAT(orderOf({1, 1, 1, 1, 1, 1, 1, 3}, 2), ElementsAre(0, 1, 2, 3, 4, 7, 5, 6));
}

TEST(BlockOrder, StartsTheLongestFirstIfAllRunTogether) {
  EXPECT_THAT(orderOf({1, 4, 2, 9}, 100), ElementsAre(3, 1, 2, 0));
}

TEST(TileTasks, AreSplitAndMergedAtDifferentLengths) {
  // A window of 12 tiles, and then 16 windows of one.
  EdgeList edges{12 * 64, 17 * 64, {}, {}};
  for (int source = 0; source < 12 * 64; ++source)
    addEdge(edges, source, 0);
  for (int window = 1; window <= 16; ++window)
    addEdge(edges, 0, int64_t{window} * 64);
  std::shared_ptr<Graph> graph = Graph::fromEdgeList(kHost, edges);
  auto counts = [&](int most, int merged) {
    auto plan =
        graph->plan(kHost, with(with(tileFormat(), "task_tiles", most), "merge_tiles", merged));
    return std::pair(plan->count("tasks"), plan->count("partials"));
  };
  EXPECT_EQ(counts(12, 1), std::pair(17L, 0L));
  EXPECT_EQ(counts(12, 4), std::pair(9L, 0L));
  // Three parts. The small windows then pair up, except for the first and the last.
  EXPECT_EQ(counts(4, 4), std::pair(12L, 3 * 64L));
  EXPECT_EQ(counts(4, 0), counts(4, 4));
}

} // namespace
} // namespace gnn::runtime
