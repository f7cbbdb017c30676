// Hands a Boost.Graph graph to gnnc. Only code that includes this header needs Boost.
#ifndef GNN_BOOSTGRAPH_H
#define GNN_BOOSTGRAPH_H

#include "runtime/Graph/Graph.h"
#include "runtime/Support/Error.h"

#include <boost/graph/graph_traits.hpp>
#include <boost/graph/properties.hpp>
#include <boost/range/iterator_range_core.hpp>

#include <utility>

namespace gnn {

/// The edges of a VertexAndEdgeListGraph, in the order of `edges(graph)`. A vertex's node is its
/// number in `indexMap`, and there are `num_vertices(graph)` nodes. An undirected edge is followed
/// by its reverse, unless it is a loop.
template <typename BoostGraph, typename IndexMap>
runtime::EdgeList toEdgeList(const BoostGraph &graph, IndexMap indexMap) {
  auto vertexCount = num_vertices(graph);
  if (!std::in_range<int32_t>(vertexCount))
    runtime::reject("the graph has ", vertexCount, " vertices, too many for 32-bit indices");
  auto nodeCount = static_cast<int64_t>(vertexCount);
  auto nodeOf = [&](auto vertex) {
    auto index = get(indexMap, vertex);
    if (std::cmp_less(index, 0) || std::cmp_greater_equal(index, nodeCount))
      runtime::reject("a vertex has index ", index, ", but the graph has ", nodeCount, " vertices");
    return static_cast<int32_t>(index);
  };

  runtime::EdgeList list{nodeCount, nodeCount, {}, {}};
  for (auto edge : boost::make_iterator_range(edges(graph))) {
    int32_t from = nodeOf(source(edge, graph));
    int32_t to = nodeOf(target(edge, graph));
    list.sources.push_back(from);
    list.destinations.push_back(to);
    if (boost::is_undirected(graph) && from != to) {
      list.sources.push_back(to);
      list.destinations.push_back(from);
    }
  }
  return list;
}

/// With the graph's own `vertex_index`.
template <typename BoostGraph>
runtime::EdgeList toEdgeList(const BoostGraph &graph) {
  return toEdgeList(graph, get(boost::vertex_index, graph));
}

} // namespace gnn

#endif
