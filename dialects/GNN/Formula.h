#ifndef GNN_DIALECTS_GNN_FORMULA_H
#define GNN_DIALECTS_GNN_FORMULA_H

#include "dialects/GNN/GNNOps.h"

namespace gnn {

/// How wide the formula of a `gnn.map`, `gnn.aggregate` or `gnn.edge_map` is, and each value in it.
class FormulaShape {
public:
  explicit FormulaShape(mlir::Operation *op);

  /// 1, `heads` or `width`.
  int64_t of(mlir::Value value) const { return widths.at(value); }
  /// Whether the value differs between the features of one head.
  bool isWide(mlir::Value value) const { return of(value) > heads; }
  int64_t headWidth() const { return width / heads; }
  /// Why the widths don't fit together; empty if they do. A pass may ask this of a new op.
  const std::string &getConflict() const { return conflict; }

  /// A softmax of each feature by itself has as many heads as features, but they share nothing. In
  /// the shape that this gives, it has none, and its scores are wide. Others stay as they are.
  FormulaShape withFeaturesApart() const;

  int64_t width = 1;
  /// 1 if nothing in the formula has heads.
  int64_t heads = 1;
  /// Whether a head's features depend on each other, through a `gnn.head_sum` or a softmax.
  bool joinsFeatures = false;

private:
  llvm::DenseMap<mlir::Value, int64_t> widths;
  std::string conflict;
  bool sumsHeads = false;
};

/// The tensors whose elements are the arguments of an op's formula.
mlir::OperandRange getFormulaInputs(mlir::Operation *op);

/// The result that each value which a formula yields goes into. A softmax's third has none.
llvm::SmallVector<mlir::Value> getYieldedResults(mlir::Operation *op);

/// The value in a formula that becomes this result of its op.
inline mlir::Value getYielded(mlir::Value result) {
  mlir::Operation &yield = result.getDefiningOp()->getRegion(0).front().back();
  return yield.getOperand(llvm::cast<mlir::OpResult>(result).getResultNumber());
}

/// Whether a formula asks which edge it is on, beyond reading that edge's rows.
inline bool identifiesEdges(mlir::Block &formula) {
  return llvm::any_of(formula, llvm::IsaPred<IsLoopOp, RandomOp>);
}

/// Whether each of a map's results needs only the same feature of its inputs, or its head's value.
inline bool isElementwise(mlir::Operation *map) {
  FormulaShape formula(map);
  return !formula.joinsFeatures && formula.width == widthOf(map->getResult(0));
}

/// Whether `op` has a formula with a `gnn.round`, which must give the same bits in every kernel.
inline bool rounds(mlir::Operation *op) {
  return op->getNumRegions() > 0 && !op->getRegion(0).getOps<RoundOp>().empty();
}

} // namespace gnn

#endif
