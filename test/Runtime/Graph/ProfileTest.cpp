#include "test/Runtime/Graph/Samples.h"

namespace gnn::runtime {
namespace {

void expectWindowColumns(const EdgeList &edges, double tolerance) {
  std::shared_ptr<Graph> graph = Graph::fromEdgeList(kHost, edges);
  Profile profile = graph->profile(kHost);
  for (auto [order, counts] : {std::pair{RowOrder::Given, profile.windowColumns},
                               {RowOrder::Clustered, profile.clusteredColumns}}) {
    Indices rows = rowsIn(order, *graph);
    for (size_t i = 0; i < counts.size(); ++i) {
      auto exact = static_cast<double>(windowColumnsOf(edges, rows, kProfiledWindowHeights[i]));
      EXPECT_NEAR(static_cast<double>(counts[i]), exact, exact * tolerance)
          << "height " << kProfiledWindowHeights[i] << " in order " << static_cast<int>(order);
    }
    EXPECT_TRUE(std::ranges::is_sorted(counts, std::greater()));
  }
}

TEST(Profile, HasTheGraphsCounts) {
  Profile profile = Graph::fromEdgeList(kHost, {7, 3, {6, 0, 6, 1}, {2, 0, 2, 2}})->profile(kHost);
  EXPECT_EQ(profile.sources, 7);
  EXPECT_EQ(profile.destinations, 3);
  EXPECT_EQ(profile.edges, 4);
  EXPECT_EQ(profile.maxDegree, 3);
}

TEST(Profile, CountsASmallGraphsColumnsExactly) {
  for (const auto &[name, edges] : awkwardGraphs()) {
    SCOPED_TRACE(name);
    expectWindowColumns(edges, 0);
  }
}

TEST(Profile, EstimatesALargeSkewedGraphsColumns) {
  expectWindowColumns(skewedEdges(140000, 140000, 600000), 0.01);
}

} // namespace
} // namespace gnn::runtime
