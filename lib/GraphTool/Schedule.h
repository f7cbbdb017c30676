#ifndef GNN_LIB_GRAPHTOOL_SCHEDULE_H
#define GNN_LIB_GRAPHTOOL_SCHEDULE_H

#include "runtime/Graph/Graph.h"

namespace gnn::graph_tool {

/// A sum over each node's neighbours.
struct Sum {
  int width = 0;
  /// "f16", "bf16" or "f32".
  std::string type;
  std::string arch;
  /// Such as "tiles,no-reorder".
  std::string techniques;

  /// "a sum of 128 f16 features on sm_90a"
  std::string describe() const;
};

struct Schedule {
  bool usesTiles() const { return kind == "tiles"; }

  /// As it is written in MLIR.
  std::string attribute;
  std::string reason;
  /// "gather", "lockstep" or "tiles".
  std::string kind = {};
  bool reorders = false;
  /// A gather has no tiles of its own, and is described in those of the cost model's reuse.
  int tileRows = 64;
  int tileColumns = 64;
  int minEdges = 1;
  bool sparse = false;
};

/// Asks the compiler's cost model. The graph is on the host.
Schedule scheduleSum(const runtime::Graph &graph, const Sum &sum);

} // namespace gnn::graph_tool

#endif
