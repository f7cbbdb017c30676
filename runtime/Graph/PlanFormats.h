#ifndef GNN_RUNTIME_GRAPH_PLANFORMATS_H
#define GNN_RUNTIME_GRAPH_PLANFORMATS_H

#include "runtime/Graph/Orders.h"
#include "runtime/Graph/Planners.h"

#include <optional>

namespace gnn::runtime {

/// A PlanFormat's parameters, each within its bounds.
struct CheckedFormat {
  explicit CheckedFormat(const PlanFormat &format);

  bool reversed = false;
  bool selfLoops = false;
  RowOrder order = RowOrder::Given;
  /// None is set for `csr`.
  std::optional<GatherFormat> gather;
  std::optional<LockstepFormat> lockstep;
  std::optional<TileFormat> tiles;
};

} // namespace gnn::runtime

#endif
