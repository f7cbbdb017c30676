// Decides what a backward pass computes again, so that the forward pass needn't save it.
#ifndef GNN_LIB_TRANSFORMS_RECOMPUTE_H
#define GNN_LIB_TRANSFORMS_RECOMPUTE_H

#include "lib/Analysis/Model.h"

namespace gnn {

/// Where a map adds up products that would be saved, makes their sum a tensor of its own.
/// That can then be saved in place of them all.
void separateSumsOfProducts(mlir::func::FuncOp model);

/// It depends on neither the graph nor the target, so that stages that are compiled apart agree.
class Recomputation {
public:
  /// The model has no gradients yet. `inputs` are its tensors.
  Recomputation(mlir::func::FuncOp model, const RowExtents &extents, mlir::ValueRange inputs);

  /// Ops that were made with the gradients, but belong to the forward pass.
  void addForwardOps(llvm::ArrayRef<mlir::Operation *> ops) { forward.insert_range(ops); }
  /// The forward pass's results that the gradients are computed from, but for what depends on the
  /// graph alone: that is computed once, when a graph is bound.
  llvm::SmallVector<mlir::Value> findSaved(mlir::ValueRange gradients);
  /// Moves each recomputed op to just before its first user. Otherwise every layer's rows would
  /// exist at once.
  void delayUntilUsed() const;

private:
  /// Returns whether one of a chain's products feeds another.
  bool addChains(const RowExtents &extents);
  void addNodeOps(const RowExtents &extents);
  void saveInputsOfExtremes();
  void addParameterOps();
  void multiplyUnguardedRows() const;

  mlir::func::FuncOp model;
  llvm::SmallVector<mlir::Value> inputs;
  llvm::DenseSet<mlir::Operation *> forward;
  llvm::SetVector<mlir::Operation *> recomputed;
  /// Maps that are computed again only if no operand has to be saved in their place.
  llvm::DenseSet<mlir::Operation *> cheapMaps;
  /// Products that were moved from the edges to the nodes. Each reads a *guard*: a copy of the
  /// nodes' rows, with zeros for those that no edge reads.
  llvm::SmallVector<CombineOp> moved;
};

} // namespace gnn

#endif
