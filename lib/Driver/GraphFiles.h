#ifndef GNN_LIB_DRIVER_GRAPHFILES_H
#define GNN_LIB_DRIVER_GRAPHFILES_H

#include "lib/Driver/Options.h"
#include "runtime/Execution/Signature.h"

namespace gnn::driver {

/// The files of --graph, one for each of the model's graphs.
struct GraphFiles {
  /// Rejects graphs that don't fit the model.
  GraphFiles(const Options &options, const runtime::Signature &signature);

  /// Each file's edges are moved from `files` to here.
  std::vector<runtime::EdgeList> edges;
  std::vector<io::GraphFile> files;
  runtime::GraphSizes sizes;
};

} // namespace gnn::driver

#endif
