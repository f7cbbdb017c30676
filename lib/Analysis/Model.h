#ifndef GNN_LIB_ANALYSIS_MODEL_H
#define GNN_LIB_ANALYSIS_MODEL_H

#include "dialects/GNN/GNNOps.h"
#include "runtime/Execution/Signature.h"
#include "runtime/Graph/Profile.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace gnn {

/// What the rows of each of a model's tensors count. `findModel` must have accepted the model.
class RowExtents {
public:
  static mlir::FailureOr<RowExtents> infer(mlir::func::FuncOp model);

  runtime::Extent of(mlir::Value tensor) const { return extents.at(tensor); }

  /// As in a signature.
  bool needsSquareGraph = false;
  std::vector<std::pair<runtime::Extent, runtime::Extent>> equalCounts;

private:
  llvm::DenseMap<mlir::Value, runtime::Extent> extents;
};

llvm::SmallVector<mlir::BlockArgument> getGraphArguments(mlir::func::FuncOp model);
/// Names the base graph of a graph or its tiles.
runtime::GraphPath getPath(mlir::Value graph);
/// What a tensor has a row for, if an op on `graph` reads it at `endpoint`.
runtime::Extent getExtent(mlir::Value graph, Endpoint endpoint);
runtime::ElementType toElementType(mlir::Type type);

/// Null if the model's argument has none. A reversed graph is taken to have the same locality and
/// skew.
ProfileAttr getProfile(mlir::Value graph);
void setProfile(mlir::BlockArgument graph, const runtime::Profile &profile);
/// How many rows there are, if a profile says.
std::optional<int64_t> countRows(mlir::func::FuncOp model, const runtime::Extent &rows);

} // namespace gnn

#endif
