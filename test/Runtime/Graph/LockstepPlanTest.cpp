#include "runtime/Graph/Planners.h"
#include "test/Runtime/Graph/Samples.h"

#include <algorithm>

namespace gnn::runtime {
namespace {

/// The row that each slot of each group adds to.
Indices rowsOfSlots(const Plan &plan) {
  Indices rows = arrayOf(kHost, plan, "targets"), owners(plan.count("partials"));
  for (const SplitRow &split : arrayOf<SplitRow>(kHost, plan, "split_rows"))
    std::fill_n(owners.begin() + split.firstPartial, split.count, split.row);
  for (int32_t &row : rows)
    row = row < 0 && row != kNoTarget ? owners.at(~row) : row;
  return rows;
}

TEST(LockstepPlan, HasEachEdgeOnceInTheOrderOfTheSources) {
  for (const auto &[name, edges] : awkwardGraphs()) {
    SCOPED_TRACE(name);
    PlanFormat format = lockstepFormat();
    auto plan = Graph::fromEdgeList(kHost, edges)->plan(kHost, format);
    Indices offsets = arrayOf(kHost, *plan, "offsets"), columns = arrayOf(kHost, *plan, "columns");
    Indices ids = arrayOf(kHost, *plan, "edge_ids"), rows = rowsOfSlots(*plan);
    auto slots = arrayOf<uint8_t>(kHost, *plan, "slots");
    Indices sources(ids.size(), -1), destinations(ids.size(), -1);
    for (int32_t group = 0; group < plan->count("groups"); ++group) {
      int32_t begin = offsets[group], end = offsets[group + 1];
      EXPECT_TRUE(std::is_sorted(columns.begin() + begin, columns.begin() + end));
      for (int32_t at = begin; at < end; ++at) {
        int slot = slots.at((begin / kSlotRun + group) * kSlotRun + at - begin);
        sources.at(ids[at]) = columns[at];
        destinations.at(ids[at]) = rows.at(group * format.parameters["slots"] + slot);
      }
    }
    EXPECT_EQ(sources, edges.sources);
    EXPECT_EQ(destinations, edges.destinations);
  }
}

TEST(LockstepPlan, FillsWholeWavesWithEqualShares) {
  PlanFormat format = lockstepFormat();
  auto plan = Graph::fromEdgeList(kHost, skewedEdges(3000, 3000, 40000))->plan(kHost, format);
  EXPECT_EQ(plan->count("groups") % (format.parameters["groups"] * format.parameters["blocks"]), 0);
  Indices shares = arrayOf(kHost, *plan, "offsets");
  std::adjacent_difference(shares.begin(), shares.end(), shares.begin());
  auto [least, most] = std::minmax_element(shares.begin() + 1, shares.end());
  EXPECT_LE(*most - *least, format.parameters["piece"]);
}

} // namespace
} // namespace gnn::runtime
