#include "runtime/Graph/Planners.h"
#include "test/Runtime/Graph/Samples.h"

#include <functional>

namespace gnn::runtime {
namespace {

std::shared_ptr<Graph> quickly(const EdgeList &edges) {
  return Graph::fromEdgeList(kHost, edges, Effort::Quick);
}

Indices firstOf(Indices values, size_t count) {
  values.resize(count);
  return values;
}

TEST(QuickGraph, HasTheRowsOfAFullGraph) {
  for (const auto &[name, edges] : awkwardGraphs())
    for (int variant = 0; variant < (edges.sourceCount > 1 << 20 ? 2 : 4); ++variant) {
      SCOPED_TRACE(concat(name, ", variant ", variant));
      PlanFormat format{"csr", {{"self_loops", variant % 2}, {"reversed", variant / 2}}};
      std::shared_ptr<const Plan> quick = quickly(edges)->plan(kHost, format);
      std::shared_ptr<const Plan> full = Graph::fromEdgeList(kHost, edges)->plan(kHost, format);
      EXPECT_EQ(arrayOf(kHost, *quick, "offsets"), arrayOf(kHost, *full, "offsets"));
      Indices columns = arrayOf(kHost, *full, "columns");
      Indices ids = arrayOf(kHost, *full, "edge_ids");
      EXPECT_EQ(firstOf(arrayOf(kHost, *quick, "columns"), columns.size()), columns);
      EXPECT_EQ(firstOf(arrayOf(kHost, *quick, "edge_ids"), columns.size()),
                ids.empty() ? upTo(std::ssize(columns)) : ids);
    }
}

/// Each row is stored once: by its own item, or by a record of pieces that cover it in order.
void expectWholeRows(const Plan &plan, int32_t longestPiece) {
  Indices offsets = arrayOf(kHost, plan, "offsets");
  Indices partialRows = arrayOf(kHost, plan, "partial_rows");
  std::vector<Item> items = arrayOf<Item>(kHost, plan, "items");
  ASSERT_EQ(items.size() % 1024, 0U);
  Indices stores(offsets.size() - 1);
  std::map<int32_t, Item> pieces;
  for (const Item &item : items) {
    ASSERT_LE(item.end - item.begin, longestPiece);
    if (item.team == 0) {
      ASSERT_THAT(item, testing::FieldsAre(0, 0, 0, 0));
      continue;
    }
    ASSERT_LT(&item - items.data(), plan.count("items"));
    if (item.target < 0) {
      pieces[~item.target] = item;
      continue;
    }
    ASSERT_THAT(item,
                testing::FieldsAre(item.target, offsets[item.target], offsets[item.target + 1], 2));
    ++stores[item.target];
  }
  for (const SplitRow &split : arrayOf<SplitRow>(kHost, plan, "split_rows")) {
    if (split.row < 0)
      continue;
    int32_t next = offsets[split.row];
    for (int32_t partial = split.firstPartial; partial < split.firstPartial + split.count;
         ++partial) {
      ASSERT_EQ(partialRows.at(partial), split.row);
      ASSERT_EQ(pieces.at(partial).begin, next);
      ASSERT_GT(pieces.at(partial).end, next);
      next = pieces.extract(partial).mapped().end;
    }
    ASSERT_EQ(next, offsets[split.row + 1]);
    ++stores[split.row];
  }
  EXPECT_TRUE(pieces.empty());
  EXPECT_EQ(stores, Indices(stores.size(), 1));
}

TEST(QuickGraph, ItemsCoverEachRowInShortPieces) {
  std::map<std::string, EdgeList> graphs = awkwardGraphs();
  EdgeList &ramp = graphs["every degree"] = {200, 200, {}, {}};
  for (int32_t row : shuffled(200, 1))
    for (int column = 0; column < row; ++column)
      addEdge(ramp, column, row);
  for (const auto &[name, edges] : graphs)
    for (int selfLoops : {0, 1}) {
      SCOPED_TRACE(name);
      expectWholeRows(*quickly(edges)->plan(kHost, with(gatherFormat(), "self_loops", selfLoops)),
                      64);
    }
}

TEST(QuickGraph, AHubHasAboutAsManyPiecesAsEachHasEdges) {
  std::shared_ptr<const Plan> plan =
      quickly({1, 2, Indices(45000, 0), Indices(45000, 1)})->plan(kHost, gatherFormat());
  expectWholeRows(*plan, 150);
  EXPECT_EQ(arrayOf<SplitRow>(kHost, *plan, "split_rows").front().count, 300);
}

TEST(QuickGraph, OnePlanServesEveryGatherInTheGivenOrder) {
  std::shared_ptr<Graph> graph = quickly(skewedEdges(50, 40, 300));
  EXPECT_EQ(graph->planBytes(), 0U);
  std::shared_ptr<const Plan> plan = graph->plan(kHost, gatherFormat());
  EXPECT_GT(graph->planBytes(), 0U);
  EXPECT_EQ(graph->plan(kHost, with(with(gatherFormat(), "groups", 64), "piece", 3)), plan);
  EXPECT_EQ(graph->plan(kHost, {"csr", {}}), plan);
  EXPECT_NE(graph->plan(kHost, with(gatherFormat(), "reversed", 1)), plan);
  EXPECT_THAT([&] { graph->plan(kHost, with(gatherFormat(), "depth", 1)); },
              isRejectedWith("a 'gather' plan has no parameter 'depth'"));
}

TEST(QuickGraph, AReversedPlanBringsTheOtherAlong) {
  for (const auto &[name, edges] : awkwardGraphs())
    for (int selfLoops = 0; selfLoops < 2 && edges.sourceCount <= 1 << 20; ++selfLoops) {
      SCOPED_TRACE(name);
      PlanFormat forward = with(gatherFormat(), "self_loops", selfLoops);
      PlanFormat reversed = with(forward, "reversed", 1);
      std::shared_ptr<Graph> together = quickly(edges);
      std::shared_ptr<Graph> apart = quickly(edges);
      together->plan(kHost, reversed);
      size_t bytes = together->planBytes();
      for (const PlanFormat &format : {forward, reversed})
        for (const auto &[array, buffer] : apart->plan(kHost, format)->arrays)
          EXPECT_EQ(arrayOf(kHost, *together->plan(kHost, format), array),
                    arrayOf(kHost, *apart->plan(kHost, format), array));
      EXPECT_EQ(together->planBytes(), bytes);
    }
}

TEST(QuickGraph, PlansTilesAndOtherOrdersInFull) {
  EdgeList edges = skewedEdges(300, 200, 3000);
  for (const auto &[format, array] :
       {std::pair(tileFormat(), "bitmaps"), std::pair(gatherFormat(RowOrder::Clustered), "items")})
    EXPECT_EQ(arrayOf(kHost, *quickly(edges)->plan(kHost, format), array),
              arrayOf(kHost, *Graph::fromEdgeList(kHost, edges)->plan(kHost, format), array));
}

TEST(QuickGraph, ItsTransposeIsQuick) {
  EdgeList edges = skewedEdges(30, 20, 100);
  std::shared_ptr<Graph> transposed = quickly(edges)->transposed(kHost);
  EXPECT_TRUE(transposed->isQuick());
  EXPECT_THAT(transposed->edgeList(kHost),
              testing::FieldsAre(20, 30, edges.destinations, edges.sources, std::nullopt,
                                 testing::IsEmpty()));
}

TEST(QuickGraph, OnTheHostTheFirstBadEdgeIsRejectedAtOnce) {
  auto making = [](std::vector<int64_t> from, std::vector<int64_t> to) -> std::function<void()> {
    return [=]() mutable {
      Graph::fromEdges(kHost, {from.data(), ElementType::I64, {std::ssize(from)}},
                       {to.data(), ElementType::I64, {std::ssize(to)}}, 2, 3, Effort::Quick);
    };
  };
  EXPECT_THAT(making({0, int64_t{1} << 32, -1}, {0, 0, 0}),
              isRejectedWith("edge 1 has source 4294967296, but the graph has 2 source nodes"));
  EXPECT_THAT(making({0, 2}, {3, 0}),
              isRejectedWith("edge 0 has destination 3, but the graph has 3 destination nodes"));
  EXPECT_THAT(making({0, 1}, {0}), isRejectedWith("there are 2 sources, but 1 destinations"));
}

} // namespace
} // namespace gnn::runtime
