#ifndef GNN_RUNTIME_GRAPH_ADJACENCY_H
#define GNN_RUNTIME_GRAPH_ADJACENCY_H

#include "runtime/Graph/Parallel.h"
#include "runtime/Support/Tensor.h"

namespace gnn::runtime {

/// The most nodes or edges in a graph. Kernels may step a little past a count without wrapping.
inline constexpr int64_t kMostElements = (int64_t{1} << 31) - (int64_t{1} << 25);

/// An Adjacency's arrays, for parallel steps to capture.
struct AdjacencyView {
  GNN_ANYWHERE int32_t degree(int64_t row) const { return offsets[row + 1] - offsets[row]; }
  GNN_ANYWHERE int32_t rowOf(int64_t edge) const { return runOf(offsets, rowCount, edge); }
  GNN_ANYWHERE int32_t idOf(int64_t edge) const {
    return edgeIds ? edgeIds[edge] : static_cast<int32_t>(edge);
  }

  int64_t rowCount;
  const int32_t *offsets;
  const int32_t *columns;
  const int32_t *edgeIds;
};

/// A valid graph in CSR: row i lists the nodes that send to i.
struct Adjacency {
  static Adjacency fromCsr(const Place &place, const TensorView &indptr, const TensorView &indices,
                           int64_t sourceCount);
  static Adjacency fromEdges(const Place &place, const TensorView &sources,
                             const TensorView &destinations, int64_t sourceCount,
                             int64_t destinationCount);

  int64_t rowCount() const { return offsets.size() - 1; }
  int64_t edgeCount() const { return columns.size(); }
  AdjacencyView view() const {
    return {rowCount(), offsets.data(), columns.data(), edgeIds.data()};
  }
  /// Writes each edge's ends at its place in the user's order. It must have no added loops.
  void copyTo(const Place &place, int64_t *sources, int64_t *destinations) const;

  int64_t columnCount = 0;
  Array<int32_t> offsets;
  Array<int32_t> columns;
  /// Each edge's place in the user's order, or -1 for an added loop. Empty if they are in order.
  Array<int32_t> edgeIds;
};

/// The graph with exactly one loop at the end of each row that is also a column.
Adjacency withSelfLoops(const Place &place, const Adjacency &graph);

/// The graph with every edge reversed. Each keeps its id.
Adjacency transpose(const Place &place, const Adjacency &graph);

} // namespace gnn::runtime

#endif
