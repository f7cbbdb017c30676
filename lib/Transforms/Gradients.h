#ifndef GNN_LIB_TRANSFORMS_GRADIENTS_H
#define GNN_LIB_TRANSFORMS_GRADIENTS_H

#include "lib/Transforms/Derivatives.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <map>

namespace gnn {

/// `roots`, and each of the model's values that is computed from any of them.
llvm::DenseSet<mlir::Value> findDependents(mlir::func::FuncOp model, mlir::ValueRange roots);

/// The sum of another message, with the graph and the heads of `softmax`.
mlir::Value weighLike(AggregateOp softmax, mlir::Type type, Term message, Term score);

/// Whether the backward pass finds this maximum or minimum again, among messages that it computes
/// again. The forward pass then needn't store a product for each edge.
bool isFoundAgain(AggregateOp op);

/// The message with each step rounded, so that every kernel gets the same bits for it.
mlir::FailureOr<Term> makeRepeatable(AggregateOp op, Term message);

/// Gives each reducer of a list, and each message of a softmax, its own aggregation.
void separateReducers(mlir::func::FuncOp model);

/// Moves a product after its aggregation if its features don't depend on `wrt`. Then the weight's
/// gradient needs no pass over the edges.
mlir::LogicalResult aggregateConstantsFirst(mlir::func::FuncOp model, mlir::ValueRange wrt);

/// Rewrites the aggregations that depend on `wrt` so that `Backward` can take them: their scales
/// don't depend on it, an extreme is in `f32` and can be computed again to the bit (or is left for
/// the backward pass to find again), and a softmax has its third result.
mlir::LogicalResult prepareAggregations(mlir::func::FuncOp model, mlir::ValueRange wrt);

/// Makes the ops that compute gradients, before the model's `return`.
class Backward {
public:
  Backward(mlir::func::FuncOp model, mlir::ValueRange wrt);

  /// Adds to a tensor's gradient, which has the tensor's type.
  void add(mlir::Value tensor, mlir::Value gradient);
  /// Passes the gradients of an op's results to its operands. Its users must have been visited.
  mlir::LogicalResult visit(mlir::Operation *op);
  /// Null if nothing was added.
  mlir::Value getGradient(mlir::Value tensor);

  /// The ops that it has made which need no gradient, and are cheaper in the forward pass.
  llvm::SmallVector<mlir::Operation *> forwardOps;

private:
  using Gradients = llvm::ArrayRef<std::pair<Term, Term>>;
  /// For some of an edge formula's elements, their gradient's sum at each destination.
  using KnownSums = llvm::DenseMap<mlir::Value, Term>;

  void visitCombine(CombineOp op);
  void visitOuter(OuterOp op);
  void visitTypedCombine(TypedCombineOp op);
  void visitTypedOuter(TypedOuterOp op);
  /// Adds the typed product of `factor` and `weight` to the gradient of the rows that `to` names.
  void addTypedProduct(mlir::Value graph, FormulaInput to, FormulaInput factor, mlir::Value weight,
                       bool isTransposed, uint32_t blocks);
  void visitConcat(ConcatOp op);
  mlir::LogicalResult visitMap(MapOp op);
  void visitAggregate(AggregateOp op);
  void visitEdgeMap(EdgeMapOp op);
  void visitEdgeSoftmax(EdgeSoftmaxOp op);

  KnownSums seedSoftmax(AggregateOp op, FormulaGradient &derivative);
  KnownSums seedExtreme(AggregateOp op, FormulaGradient &derivative);
  /// Lets the forward pass sum a message's slopes by its destination's rows, if that saves the
  /// backward pass a gather.
  KnownSums sumSlopes(AggregateOp op, FormulaBuilder &formula);
  /// The same for the slopes of a softmax's scores.
  KnownSums sumScoreSlopes(AggregateOp op, FormulaBuilder &formula);
  /// Sums the gradients of an edge formula's elements, as `reduction` sums its messages.
  void addFromEdges(const ReductionForm &reduction, FormulaGradient &derivative,
                    const KnownSums &known = KnownSums());
  /// Stores each gradient that comes from a product's rows, and that both of an edge's ends sum.
  void storeShared(mlir::Value graph, Gradients sources, Gradients destinations,
                   llvm::DenseMap<mlir::Value, mlir::Value> &stored);
  /// Adds an element's gradient by summing a tensor that holds it for each edge, or its negation.
  /// Returns the sum.
  mlir::Value addFromStored(mlir::Value graph, FormulaInput element, mlir::Value stored,
                            bool negates);
  void addAggregates(const ReductionForm &reduction, FormulaGradient &derivative,
                     Gradients gradients);

  /// The type that holds a gradient of `width` for each row, on its way to being `tensor`'s.
  mlir::Type getPartType(mlir::Value tensor, int64_t width);
  /// Adds up the rows and heads that `tensor` was broadcast to.
  void addPart(mlir::Value tensor, mlir::Value part);

  /// Pads the `pieces` of a tensor's gradient with zeros, and adds them as whole tensors.
  void joinPieces(mlir::Value tensor);
  mlir::Value addTogether(llvm::ArrayRef<mlir::Value> addends);

  mlir::ImplicitLocOpBuilder builder;
  llvm::DenseSet<mlir::Value> active;
  llvm::DenseMap<mlir::Value, llvm::SmallVector<mlir::Value>> parts;
  /// What `addTogether` has made of each list of addends.
  llvm::DenseMap<llvm::SmallVector<mlir::Value, 4>, mlir::Value> totals;
  /// The gradients of some of a tensor's columns, by the first of those.
  llvm::DenseMap<mlir::Value, std::multimap<int64_t, Piece>> pieces;
};

} // namespace gnn

#endif
