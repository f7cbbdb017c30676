#ifndef GNN_LIB_IO_GRAPHS_GRAPHWRITER_H
#define GNN_LIB_IO_GRAPHS_GRAPHWRITER_H

#include "lib/IO/Graphs/GraphFile.h"

namespace gnn::io {

enum class GraphFormat : uint8_t { MatrixMarket, SparseNpz, EdgeList };

/// Goes by the path's extension, and rejects one that names no format that can be written.
GraphFormat graphFormatOf(const std::filesystem::path &path);

/// Keeps the sizes, and every edge and weight in order.
std::string serializeGraph(const GraphFile &graph, GraphFormat format);

/// A failure leaves any earlier file as it was.
void writeGraphFile(const std::filesystem::path &path, const GraphFile &graph, GraphFormat format);

} // namespace gnn::io

#endif
