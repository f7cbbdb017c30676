// Orders list every row once. docs/internals/reordering.md describes them.
#ifndef GNN_RUNTIME_GRAPH_ORDERS_H
#define GNN_RUNTIME_GRAPH_ORDERS_H

#include "runtime/Graph/Adjacency.h"

namespace gnn::runtime {

/// The values of a plan format's `order` parameter.
enum class RowOrder : uint8_t { Given, Clustered, ReverseCuthillMcKee, Components };

/// Puts rows that share neighbours near each other.
Array<int32_t> clusteredOrder(const Place &place, const Adjacency &graph);

// These two copy a GPU graph's edges to the host.
Array<int32_t> reverseCuthillMcKeeOrder(const Place &place, const Adjacency &graph);
Array<int32_t> componentOrder(const Place &place, const Adjacency &graph);

/// The distinct columns summed over all windows of `height` rows, a power of two. `most` is a bound
/// on the answer, such as the edge count: the tighter it is, the better the estimate.
int64_t countWindowColumns(const Place &place, const Adjacency &graph, const Array<int32_t> &order,
                           int height, int64_t most);

} // namespace gnn::runtime

#endif
