#ifndef GNN_RUNTIME_GRAPH_BLOCKORDER_H
#define GNN_RUNTIME_GRAPH_BLOCKORDER_H

#include "runtime/Graph/Parallel.h"

namespace gnn::runtime {

/// The order in which to start blocks that take `times`, if `atOnce` of them run together.
///
/// A long block that started last would run on alone. So each is moved forward just far enough to
/// end with the rest. The others keep their order, in which neighbours share the caches.
Array<int32_t> orderBlocks(const Place &place, const Offsets &times, int64_t atOnce);

} // namespace gnn::runtime

#endif
