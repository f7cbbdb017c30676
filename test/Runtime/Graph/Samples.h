#ifndef GNN_TEST_RUNTIME_GRAPH_SAMPLES_H
#define GNN_TEST_RUNTIME_GRAPH_SAMPLES_H

#include "runtime/Graph/Graph.h"
#include "runtime/Graph/Orders.h"
#include "runtime/Support/Error.h"

#include <gmock/gmock.h>

#include <numeric>
#include <random>

namespace gnn::runtime {

using Indices = std::vector<int32_t>;

inline constexpr Place kHost;
inline constexpr std::array kEveryOrder = {RowOrder::Given, RowOrder::Clustered,
                                           RowOrder::ReverseCuthillMcKee, RowOrder::Components};

inline void addEdge(EdgeList &edges, int64_t source, int64_t destination) {
  edges.sources.push_back(static_cast<int32_t>(source));
  edges.destinations.push_back(static_cast<int32_t>(destination));
}

inline Indices upTo(int64_t count) {
  Indices indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

inline Indices shuffled(int64_t count, unsigned seed) {
  Indices indices = upTo(count);
  std::ranges::shuffle(indices, std::mt19937(seed));
  return indices;
}

/// Unsorted, with hubs at the low indices, repeated edges and empty rows.
inline EdgeList skewedEdges(int64_t sources, int64_t destinations, int64_t count) {
  std::mt19937 random(1);
  auto draw = [&](int64_t nodes) {
    uint64_t bound = random() % nodes + 1;
    return static_cast<int64_t>(random() % bound * bound / nodes);
  };
  EdgeList edges{sources, destinations, {}, {}};
  for (int64_t edge = 0; edge < count; ++edge) {
    int64_t source = draw(sources);
    addEdge(edges, source, draw(destinations));
  }
  return edges;
}

/// Graphs of every awkward shape, by name.
inline std::map<std::string, EdgeList> awkwardGraphs() {
  EdgeList star{3000, 3000, {}, {}};
  for (int leaf = 1; leaf < 3000; ++leaf) {
    addEdge(star, leaf, 0);
    addEdge(star, 0, leaf);
  }
  return {{"nothing", {}},
          {"no rows", {5, 0, {}, {}}},
          {"no columns", {0, 5, {}, {}}},
          {"no edges", {70, 70, {}, {}}},
          {"one loop", {1, 1, {0}, {0}}},
          {"only loops", {200, 200, upTo(200), upTo(200)}},
          {"one edge repeated", {100, 100, Indices(500, 7), Indices(500, 90)}},
          {"star", star},
          {"sparse", skewedEdges(5000, 5000, 2000)},
          {"dense", skewedEdges(300, 300, 30000)},
          {"wide", skewedEdges(4000, 150, 9000)},
          {"tall", skewedEdges(3, 2500, 4000)},
          {"mostly unused columns", skewedEdges(1 << 30, 100, 300)}};
}

template <typename T = int32_t>
std::vector<T> arrayOf(const Place &place, const Plan &plan, const std::string &name) {
  const Buffer &buffer = plan.arrays.at(name);
  std::vector<T> values(buffer.byteCount() / sizeof(T));
  copyAndWait(place, values.data(), buffer.data(), buffer.byteCount());
  return values;
}

inline PlanFormat with(PlanFormat format, const std::string &name, int64_t value) {
  format.parameters[name] = value;
  return format;
}

inline PlanFormat gatherFormat(RowOrder order = RowOrder::Given) {
  return with({"gather", {{"groups", 8}, {"piece", 16}, {"split", 128}, {"sort_span", 256}}},
              "order", static_cast<int64_t>(order));
}

inline PlanFormat lockstepFormat() {
  return {"lockstep", {{"groups", 6}, {"slots", 5}, {"piece", 16}, {"blocks", 3}}};
}

inline PlanFormat tileFormat(RowOrder order = RowOrder::Given) {
  return with({"tiles", {{"rows", 64}, {"columns", 64}, {"task_tiles", 4}}}, "order",
              static_cast<int64_t>(order));
}

/// The order, as a tile plan's windows have it.
inline Indices rowsIn(RowOrder order, const Graph &graph, const Place &place = kHost) {
  Indices rows = arrayOf(place, *graph.plan(place, tileFormat(order)), "rows");
  std::erase(rows, -1);
  return rows;
}

inline Indices rowsIn(RowOrder order, const EdgeList &edges) {
  return rowsIn(order, *Graph::fromEdgeList(kHost, edges));
}

/// The distinct (window, column) pairs, by sorting them all.
inline int64_t windowColumnsOf(const EdgeList &edges, const Indices &rows, int height) {
  Indices windows(rows.size());
  for (size_t position = 0; position < rows.size(); ++position)
    windows[rows[position]] = static_cast<int32_t>(position / height);
  std::vector<int64_t> pairs(edges.sources.size());
  for (size_t edge = 0; edge < pairs.size(); ++edge)
    pairs[edge] = windows[edges.destinations[edge]] * edges.sourceCount + edges.sources[edge];
  std::sort(pairs.data(), pairs.data() + pairs.size());
  return std::unique(pairs.begin(), pairs.end()) - pairs.begin();
}

inline auto isRejectedWith(const std::string &message) {
  return testing::Throws<Error>(
      testing::AllOf(testing::Field(&Error::kind, ErrorKind::InvalidInput),
                     testing::Property(&Error::what, testing::StrEq(message))));
}

} // namespace gnn::runtime

#endif
