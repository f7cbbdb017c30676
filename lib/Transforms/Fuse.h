#ifndef GNN_LIB_TRANSFORMS_FUSE_H
#define GNN_LIB_TRANSFORMS_FUSE_H

#include "dialects/GNN/Fusion.h"
#include "lib/Transforms/FormulaBuilder.h"
#include "runtime/Execution/Signature.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace gnn {

/// A model that is about to be differentiated keeps its `gnn.edge_softmax`es, whose own gradient is
/// cheaper than that of their expansion, and an op for each reducer. What it computes for a node
/// with no edges is set to 0, since an infinity there would reach the gradients.
enum class FuseFor : uint8_t { Running, Differentiating };

/// What `--gnn-fuse` does.
mlir::LogicalResult fusePrimitives(mlir::func::FuncOp model, FuseFor purpose = FuseFor::Running);

void eraseUnusedOps(mlir::func::FuncOp model);
/// Says whether it has found any.
bool reuseEqualOps(mlir::func::FuncOp model);

/// Sets `gnn.rows` on a model's argument. With one graph, no attribute means a row per node.
void declareRows(mlir::BlockArgument argument, const runtime::Extent &rows);

/// Whether a person or a pass has already decided how `op` runs, or what shares its kernel.
bool isDecided(mlir::Operation *op);

/// Gives `op`'s users the results of `replacement`, unless the widths in its formula conflict.
/// Either way, one of the two is left unused.
bool replaceIfSound(mlir::Operation *op, mlir::Operation *replacement);

/// The length of an op's formula.
size_t countSteps(mlir::Operation *op);

/// If a sum reads an edge tensor that must be stored anyway, fuses the two into one pass.
void storeEdgesWhileSumming(AggregateOp sum);

/// Whether an edge tensor is, or is mapped from, the result of an op that reads the graph.
bool comesFromEdgeOp(mlir::Value tensor);

/// Whether `op` is an edge map that only copies a row of each edge's source or destination.
bool isGather(mlir::Operation *op);

/// `graph`, reversed if need be, so that the nodes at its `end` are the destinations.
mlir::Value towards(mlir::ImplicitLocOpBuilder &builder, Endpoint end, mlir::Value graph);

/// A term times the scales of a reduction, read on an edge.
Term applyScales(Term term, const ReductionForm &reduction);

/// `term`, or 0 where a destination has no edges, even if a factor of its sum is not finite.
Term keepEmptyRowsZero(mlir::ImplicitLocOpBuilder &builder, Term term, mlir::Value graph);
/// The same, for a term that has moved from edges to nodes. Its inputs are masked too, or a second
/// derivative could carry a NaN from one to another at such a destination.
Term isolateEmptyRows(mlir::ImplicitLocOpBuilder &builder, Term term, mlir::Value graph);

/// Whether `term` is a sum of multiples of `variables`, by factors that don't depend on them.
bool isLinearIn(Term term, llvm::ArrayRef<Term> variables);

/// Whether any piece is more than zeros, as one in every `gnn.concat` must be.
bool hasTensor(llvm::ArrayRef<Piece> pieces);

/// The product of `features` and `weights`, each joined from its pieces.
mlir::Value multiplyPieces(mlir::ImplicitLocOpBuilder &builder, mlir::Type type,
                           llvm::ArrayRef<Piece> features, llvm::ArrayRef<Piece> weights);

// Each rule makes its ops at the builder's insertion point, just before `op`, and says whether it
// has replaced `op`. It leaves what it replaces to be erased.

bool fuseProducer(mlir::ImplicitLocOpBuilder &builder, mlir::Operation *op);
bool foldConcat(mlir::ImplicitLocOpBuilder &builder, mlir::Operation *op);
bool concatBeforeEdgeMap(mlir::ImplicitLocOpBuilder &builder, mlir::Operation *op);
bool scaleAfterProduct(mlir::ImplicitLocOpBuilder &builder, mlir::Operation *op);
bool splitProduct(mlir::ImplicitLocOpBuilder &builder, mlir::Operation *op);
bool moveToNodes(mlir::ImplicitLocOpBuilder &builder, mlir::Operation *op, FuseFor purpose);
bool sumHeadsOnNodes(mlir::ImplicitLocOpBuilder &builder, mlir::Operation *op, FuseFor purpose);
bool sumBeforeRowOp(mlir::ImplicitLocOpBuilder &builder, mlir::Operation *op);
bool fuseSoftmax(mlir::ImplicitLocOpBuilder &builder, mlir::Operation *op);
bool expandSoftmax(mlir::ImplicitLocOpBuilder &builder, mlir::Operation *op);
bool formSparseProduct(mlir::ImplicitLocOpBuilder &builder, mlir::Operation *op, FuseFor purpose);
bool mergeSiblingSums(mlir::ImplicitLocOpBuilder &builder, mlir::Operation *op);
bool sumMessagesTogether(mlir::ImplicitLocOpBuilder &builder, mlir::Operation *op);
bool mergeReducers(mlir::ImplicitLocOpBuilder &builder, mlir::Operation *op);
bool mergeSoftmaxes(mlir::ImplicitLocOpBuilder &builder, mlir::Operation *op);

} // namespace gnn

#endif
