#ifndef GNN_RUNTIME_IO_GRAPHFILE_H
#define GNN_RUNTIME_IO_GRAPHFILE_H

#include "runtime/Graph/Graph.h"

#include <filesystem>

namespace gnn::runtime {

struct GraphFile {
  /// Entry (i, j) of the matrix is an edge from j to i: row i lists the nodes that send to i.
  EdgeList edges;
  /// One per edge; empty if the file holds a pattern only.
  std::vector<double> weights;
};

/// Reads a SciPy .npz or a Matrix Market file. Errors start with the path.
GraphFile readGraphFile(const std::filesystem::path &path);

} // namespace gnn::runtime

#endif
