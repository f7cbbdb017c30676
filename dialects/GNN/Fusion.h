// Making, reading and dissolving `gnn.fusion` regions.
#ifndef GNN_DIALECTS_GNN_FUSION_H
#define GNN_DIALECTS_GNN_FUSION_H

#include "dialects/GNN/GNNOps.h"

namespace gnn {

/// The op that stands for `op`'s kernel in the model: its fusion, or else itself.
mlir::Operation *getKernelOp(mlir::Operation *op);

/// The schedule of the chain that `op` is, or is in. Otherwise null.
ChainAttr getChainSchedule(mlir::Operation *op);

/// Whether it is still open how `op` runs.
bool lacksSchedule(EdgeOp op);

/// The primitives in a fusion, in order. Any other op is its own only member.
llvm::SmallVector<mlir::Operation *> getMembers(mlir::Operation *kernel);

/// For a fusion's result, the member's result that it stands for. Any other value is unchanged.
mlir::Value lookThroughFusion(mlir::Value value);

/// If `use` outputs a value from a fusion, the fusion's result for it. Otherwise null.
mlir::Value findFusionResult(mlir::OpOperand &use);

/// Moves adjacent ops into a new fusion, which outputs each result that is used outside it.
FusionOp createFusion(llvm::ArrayRef<mlir::Operation *> ops, ChainAttr schedule = nullptr);

/// Replaces a fusion by its members. Any other op is left alone.
void dissolveFusion(mlir::Operation *kernel);

/// Dissolves every fusion under `root`.
void dissolveFusions(mlir::Operation *root);

} // namespace gnn

#endif
