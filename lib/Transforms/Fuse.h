#ifndef GNN_LIB_TRANSFORMS_FUSE_H
#define GNN_LIB_TRANSFORMS_FUSE_H

#include "dialects/GNN/Fusion.h"
#include "lib/Transforms/FormulaBuilder.h"
#include "runtime/Execution/Signature.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace gnn {

/// What `--gnn-fuse` does. Without `expandsSoftmax`, a `gnn.edge_softmax` may be left.
mlir::LogicalResult fusePrimitives(mlir::func::FuncOp model, bool expandsSoftmax = true);

void eraseUnusedOps(mlir::func::FuncOp model);

/// Sets `gnn.rows` on a model's argument. A row per node is what no attribute means.
void declareRows(mlir::BlockArgument argument, runtime::Extent rows);

/// Whether a person or a pass has already decided how `op` runs, or what shares its kernel.
bool isDecided(mlir::Operation *op);

/// Gives `op`'s users the results of `replacement`, unless the widths in its formula conflict.
/// Either way, one of the two is left unused.
bool replaceIfSound(mlir::Operation *op, mlir::Operation *replacement);

/// Whether an edge tensor is, or is mapped from, the result of an op that reads the graph.
bool comesFromEdgeOp(mlir::Value tensor);

/// A term times the scales of a reduction, read on an edge.
Term applyScales(Term term, const ReductionForm &reduction);

/// `term`, or 0 where a destination has no edges, even if a factor of its sum is not finite.
Term keepEmptyRowsZero(mlir::ImplicitLocOpBuilder &builder, Term term, mlir::Value graph);

/// Whether `term` is a sum of multiples of `variables`, by factors that don't depend on them.
bool isLinearIn(Term term, llvm::ArrayRef<Term> variables);

// Each rule makes its ops at the builder's insertion point, just before `op`, and says whether it
// has replaced `op`. It leaves what it replaces to be erased.

bool fuseProducer(mlir::ImplicitLocOpBuilder &builder, mlir::Operation *op);
bool fuseSoftmax(mlir::ImplicitLocOpBuilder &builder, mlir::Operation *op);
bool expandSoftmax(mlir::ImplicitLocOpBuilder &builder, mlir::Operation *op);
bool formSparseProduct(mlir::ImplicitLocOpBuilder &builder, mlir::Operation *op);
bool mergeSiblingSums(mlir::ImplicitLocOpBuilder &builder, mlir::Operation *op);

} // namespace gnn

#endif
