// Which fusions have a kernel. A fusion's first op is its leader, and the others are fused ops.
#ifndef GNN_LIB_ANALYSIS_EPILOGUES_H
#define GNN_LIB_ANALYSIS_EPILOGUES_H

#include "dialects/GNN/Fusion.h"

namespace gnn {

/// Whether `op`, which may be null, is in a fusion and follows its leader.
bool isFused(mlir::Operation *op);

/// Whether `op` is a map in which a head's features depend on each other.
bool sumsHeads(mlir::Operation *op);

/// A product's own kernel takes its inputs in blocks, and its outputs in slabs, of these sizes.
inline constexpr int kProductBlock = 64, kProductSlab = 128;

/// Whether a product that isn't fused has a kernel of its own, rather than cuBLASLt's.
bool hasOwnKernel(CombineOp op);
bool hasOwnKernel(OuterOp op);

/// The last of the additions that a formula's value goes through, and nothing else.
mlir::Value findWholeSum(mlir::Value term);

/// Whether these are products that one map only adds up, so that one kernel can make their sum.
bool areOnlyAdded(llvm::ArrayRef<mlir::Operation *> products);

/// The ops that follow `op` in its fusion, if it is in one, and that work on its rows.
llvm::SmallVector<mlir::Operation *> getFusedOps(mlir::Operation *op);
/// The one that gives a row for each edge instead, if there is one.
EdgeMapOp getFusedEdgeMap(AggregateOp op);

/// Whether any fused op is a product.
bool hasFusedProduct(mlir::Operation *op);

/// Whether the model returns a tensor and nothing reads it, in its fusion or after it.
bool isOnlyReturned(mlir::Value tensor);

/// Why a product of this shape can't run in `aggregation`'s kernel; empty if it can.
llvm::StringRef getProductObstacle(mlir::Operation *aggregation, CombineOp op);

/// Why `op` can't run in one kernel with `members`, after them; empty if it can.
llvm::StringRef getFusingObstacle(llvm::ArrayRef<mlir::Operation *> members, mlir::Operation *op);

} // namespace gnn

#endif
