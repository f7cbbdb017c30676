#include "test/Runtime/Graph/Samples.h"

namespace gnn::runtime {
namespace {

TEST(Orders, ListEveryRowOnceAndTheSameEachTime) {
  for (const auto &[name, edges] : awkwardGraphs())
    for (RowOrder order : kEveryOrder) {
      SCOPED_TRACE(concat(name, " in order ", static_cast<int>(order)));
      Indices rows = rowsIn(order, edges);
      EXPECT_EQ(rowsIn(order, edges), rows);
      std::ranges::sort(rows);
      EXPECT_EQ(rows, upTo(edges.destinationCount));
    }
}

TEST(Orders, AreTheGivenOneByDefault) {
  std::shared_ptr<Graph> graph = Graph::fromEdgeList(kHost, skewedEdges(128, 128, 900));
  PlanFormat format = tileFormat();
  format.parameters.erase("order");
  EXPECT_EQ(arrayOf(kHost, *graph->plan(kHost, format), "rows"), upTo(128));
}

TEST(Orders, AreSharedByTheGraphWithSelfLoops) {
  std::shared_ptr<Graph> graph = Graph::fromEdgeList(kHost, skewedEdges(640, 640, 2000));
  PlanFormat looped = with(tileFormat(RowOrder::Clustered), "self_loops", 1);
  EXPECT_EQ(arrayOf(kHost, *graph->plan(kHost, looped), "rows"),
            rowsIn(RowOrder::Clustered, *graph));
}

TEST(Orders, ReachTheGather) {
  // Every row has one edge, so the gather's own sort by length moves nothing.
  std::shared_ptr<Graph> graph = Graph::fromEdgeList(kHost, {4, 4, {2, 3, 0, 1}, upTo(4)});
  Indices items = arrayOf(kHost, *graph->plan(kHost, gatherFormat(RowOrder::Components)), "items");
  EXPECT_THAT((Indices{items[0], items[4], items[8], items[12]}), testing::ElementsAre(0, 2, 1, 3));
}

/// Groups of 64 rows, eight to a community, hidden by a shuffle. Of a row's edges, 70% come from
/// its group's columns, 25% from its community's and the rest from anywhere.
struct Planted {
  static constexpr int kGroup = 64;
  static constexpr int kCommunity = 512;
  static constexpr int kRows = 8192;

  Planted(int columnsPerRow, int degree)
      : rows(shuffled(kRows, 1)), edges{int64_t{kRows} * columnsPerRow, kRows, {}, {}} {
    Indices columns = shuffled(edges.sourceCount, 1);
    std::mt19937 random(2);
    for (int row = 0; row < kRows; ++row)
      for (int edge = 0; edge < degree; ++edge) {
        uint64_t percent = random() % 100;
        uint64_t span = percent < 70 ? kGroup : percent < 95 ? kCommunity : kRows;
        uint64_t column = row / span * span * columnsPerRow + random() % (span * columnsPerRow);
        addEdge(edges, columns[column], rows[row]);
      }
  }

  Indices rows;
  EdgeList edges;
};

TEST(Clustering, RecoversPlantedGroupsAndCommunities) {
  for (auto [columnsPerRow, degree] : {std::pair{1, 16}, {1, 100}, {2, 30}}) {
    SCOPED_TRACE(concat(columnsPerRow, " columns a row, degree ", degree));
    Planted planted(columnsPerRow, degree);
    Indices found = rowsIn(RowOrder::Clustered, planted.edges);
    Indices plantedPositions(Planted::kRows);
    for (int position = 0; position < Planted::kRows; ++position)
      plantedPositions[planted.rows[position]] = position;
    for (int size : {Planted::kGroup, Planted::kCommunity}) {
      int stretches = 1;
      for (int i = 1; i < Planted::kRows; ++i)
        stretches += plantedPositions[found[i]] / size != plantedPositions[found[i - 1]] / size;
      // A shuffle has about as many stretches as rows.
      EXPECT_LE(stretches, 2 * Planted::kRows / size) << "of " << size << " rows";
    }
  }
}

TEST(Clustering, PutsHubsTogetherWhateverTheirCommunities) {
  Planted planted(1, 16);
  Indices hubs(planted.rows.size() / 128);
  std::mt19937 random(3);
  for (size_t i = 0; i < hubs.size(); ++i) {
    hubs[i] = planted.rows[i * 128];
    for (int edge = 0; edge < 3000; ++edge)
      addEdge(planted.edges, static_cast<int64_t>(random() % Planted::kRows), hubs[i]);
  }
  Indices rows = rowsIn(RowOrder::Clustered, planted.edges);
  rows.resize(hubs.size());
  EXPECT_THAT(rows, testing::UnorderedElementsAreArray(hubs));
}

TEST(Clustering, PutsEmptyRowsLast) {
  Indices rows = rowsIn(RowOrder::Clustered, {5, 5, {0, 2}, {3, 1}});
  EXPECT_THAT(std::span(rows).first(2), testing::UnorderedElementsAre(1, 3));
}

TEST(Clustering, IsNotChangedByManyNodesWithNoEdge) {
  constexpr int kSpread = 50;
  EdgeList edges{64, 64, {}, {}};
  for (int row = 0; row < 64; ++row)
    for (int step : {4, 8, 20})
      addEdge(edges, (row + step) % 64, row);
  Indices expected = rowsIn(RowOrder::Clustered, edges);
  for (Indices *nodes : {&edges.sources, &edges.destinations, &expected})
    for (int32_t &node : *nodes)
      node *= kSpread;
  edges.sourceCount = edges.destinationCount = int64_t{64} * kSpread;
  for (int row = 0; row < edges.destinationCount; ++row)
    if (row % kSpread != 0)
      expected.push_back(row);
  EXPECT_EQ(rowsIn(RowOrder::Clustered, edges), expected);
}

TEST(Clustering, OfNoEdgesIsTheGivenOrder) {
  EXPECT_EQ(rowsIn(RowOrder::Clustered, {9, 100, {}, {}}), upTo(100));
}

TEST(ReverseCuthillMcKee, StraightensShuffledPaths) {
  Indices nodes = shuffled(900, 1);
  EdgeList paths{900, 900, {}, {}};
  for (int i = 0; i < 900; ++i)
    if (i % 300 != 0)
      addEdge(paths, nodes[i - 1], nodes[i]);
  Indices rows = rowsIn(RowOrder::ReverseCuthillMcKee, paths);
  auto positionOf = [&](int32_t row) { return std::ranges::find(rows, row) - rows.begin(); };
  for (size_t edge = 0; edge < paths.sources.size(); ++edge)
    ASSERT_EQ(std::abs(positionOf(paths.sources[edge]) - positionOf(paths.destinations[edge])), 1);
}

TEST(Components, IgnoreDirectionAndKeepTheGivenOrderWithin) {
  EXPECT_THAT(rowsIn(RowOrder::Components, {6, 6, {0, 5, 4}, {3, 3, 1}}),
              testing::ElementsAre(0, 3, 5, 1, 4, 2));
}

TEST(Components, OfARectangularGraphJoinRowsThatShareColumns) {
  EXPECT_THAT(rowsIn(RowOrder::Components, {2, 4, {1, 0, 1, 0}, upTo(4)}),
              testing::ElementsAre(0, 2, 1, 3));
}

} // namespace
} // namespace gnn::runtime
