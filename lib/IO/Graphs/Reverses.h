#ifndef GNN_LIB_IO_GRAPHS_REVERSES_H
#define GNN_LIB_IO_GRAPHS_REVERSES_H

#include "lib/IO/Graphs/GraphFile.h"

namespace gnn::io {

/// The first edge, other than a loop, whose reverse is listed too.
std::optional<size_t> findEdgeListedBothWays(const runtime::EdgeList &edges);

/// Appends the reverse of each edge that has none, with its weight.
void addMissingReverses(GraphFile &graph);

} // namespace gnn::io

#endif
