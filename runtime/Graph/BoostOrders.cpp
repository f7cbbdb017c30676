#include "runtime/Graph/Orders.h"

#include <boost/graph/compressed_sparse_row_graph.hpp>
#include <boost/graph/connected_components.hpp>
#include <boost/graph/cuthill_mckee_ordering.hpp>

#include <deque>
#include <unordered_map>
#include <utility>

namespace gnn::runtime {
namespace {

using BoostCsr = boost::compressed_sparse_row_graph<boost::directedS>;
using Vertex = BoostCsr::vertex_descriptor;

template <typename T>
auto byVertex(std::vector<T> &values) {
  return boost::make_iterator_property_map(values.begin(), boost::identity_property_map());
}

/// Every edge in both directions. The first vertices are the rows; if the graph isn't square, the
/// columns that have edges follow.
BoostCsr symmetrize(const Place &place, const Adjacency &graph) {
  std::vector<int32_t> offsets = copyToHost(place, graph.offsets);
  std::vector<int32_t> columns = copyToHost(place, graph.columns);
  bool square = graph.columnCount == graph.rowCount();
  std::unordered_map<int32_t, Vertex> columnVertices;
  std::vector<Vertex> from;
  std::vector<Vertex> to;
  for (Vertex row = 0; row + 1 < offsets.size(); ++row)
    for (int32_t edge = offsets[row]; edge < offsets[row + 1]; ++edge) {
      Vertex column = columns[edge];
      if (!square)
        column = columnVertices.try_emplace(columns[edge], graph.rowCount() + columnVertices.size())
                     .first->second;
      from.insert(from.end(), {row, column});
      to.insert(to.end(), {column, row});
    }
  return {boost::construct_inplace_from_sources_and_targets, from, to,
          graph.rowCount() + columnVertices.size()};
}

/// Each vertex's component. They are numbered in the order of their first vertices.
std::vector<uint64_t> componentsOf(const BoostCsr &graph) {
  std::vector<uint64_t> components(num_vertices(graph));
  boost::connected_components(graph, byVertex(components));
  return components;
}

} // namespace

Array<int32_t> reverseCuthillMcKeeOrder(const Place &place, const Adjacency &adjacency) {
  BoostCsr graph = symmetrize(place, adjacency);
  std::vector<uint64_t> components = componentsOf(graph);
  // Boost's own choice of starts recolours the whole graph for each component, which is quadratic.
  std::deque<Vertex> starts;
  for (Vertex vertex = 0; vertex < components.size(); ++vertex)
    if (components[vertex] == starts.size())
      starts.push_back(vertex);
    else if (Vertex &start = starts[components[vertex]];
             out_degree(vertex, graph) < out_degree(start, graph))
      start = vertex;

  std::vector<Vertex> vertices(components.size());
  std::vector<boost::default_color_type> colours(components.size());
  boost::cuthill_mckee_ordering(graph, starts, vertices.rbegin(), byVertex(colours),
                                boost::make_out_degree_map(graph));
  std::vector<int32_t> rows;
  for (Vertex vertex : vertices)
    if (std::cmp_less(vertex, adjacency.rowCount()))
      rows.push_back(static_cast<int32_t>(vertex));
  return copyTo(place, rows);
}

Array<int32_t> componentOrder(const Place &place, const Adjacency &adjacency) {
  std::vector<uint64_t> components = componentsOf(symmetrize(place, adjacency));
  components.resize(adjacency.rowCount());
  Array<uint64_t> keys = copyTo(place, components);
  Array<int32_t> rows = indicesBelow(place, keys.size());
  sortPairs(place, keys, rows, bitsFor(keys.size()));
  return rows;
}

} // namespace gnn::runtime
