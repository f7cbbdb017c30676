// The types of a graph's edges, and the pairs of a node and a type that occur.
#ifndef GNN_RUNTIME_GRAPH_TYPES_H
#define GNN_RUNTIME_GRAPH_TYPES_H

#include "runtime/Graph/Parallel.h"
#include "runtime/Support/Tensor.h"

namespace gnn::runtime {

/// An array of int32 or int64, as a tensor.
template <typename T>
TensorView viewOf(const Array<T> &indices) {
  return {indices.data(), sizeof(T) == 8 ? ElementType::I64 : ElementType::I32, {indices.size()}};
}

struct EdgeTypes {
  /// Copies an int32 or int64 vector, and rejects a type that is out of range.
  static EdgeTypes copy(const Place &place, const TensorView &types, int64_t edgeCount,
                        int64_t typeCount);
  /// Only enqueues.
  void copyTo(const Place &place, int64_t *types) const;

  /// In the edges' given order.
  Array<int32_t> ofEdges;
  int64_t count = 0;
};

/// The distinct pairs of a node and a type, in the order of their types and then of their nodes.
struct Pairs {
  /// `ends` has one end of each edge.
  static Pairs find(const Place &place, const Array<int64_t> &ends, int64_t nodeCount,
                    const EdgeTypes &types);

  Array<int32_t> ofEdges;
  Array<int32_t> nodes;
  EdgeTypes types;
};

} // namespace gnn::runtime

#endif
