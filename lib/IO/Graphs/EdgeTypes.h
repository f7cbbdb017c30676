// The types of a file's edges: the relations of a knowledge graph, say.
#ifndef GNN_LIB_IO_GRAPHS_EDGETYPES_H
#define GNN_LIB_IO_GRAPHS_EDGETYPES_H

#include "lib/IO/Graphs/GraphFile.h"

#include <map>

namespace gnn::io {

/// Kernels visit every type, even one with no edges, so a larger number is surely no type's.
inline constexpr int64_t kMostTypes = 1 << 24;

/// Collects a column of types as text.
class TypeColumn {
public:
  void add(std::string_view field);
  /// If all are whole numbers, those are the types. Otherwise they are numbered in sorted order.
  void finish(GraphFile &graph);

private:
  /// Each distinct text, and the order in which it first came.
  std::map<std::string, int32_t, std::less<>> firstSeen;
  std::vector<int32_t> ofEdges;
};

/// Takes `edge_type` and any `num_types` from a file's tensors, if they can be the edges' types.
void readTypeTensors(const std::map<std::string, runtime::HostTensor> &tensors, GraphFile &graph);

/// Applies --types.
void setTypeCount(int64_t count, GraphFile &graph);

} // namespace gnn::io

#endif
