#ifndef GNN_LIB_CONVERSION_EDGES_EDGEROUND_H
#define GNN_LIB_CONVERSION_EDGES_EDGEROUND_H

#include "lib/Conversion/Edges/EdgeLoop.h"

namespace gnn {

/// How many of a step's edges to deal out among a head's lanes; 1 if that would save nothing.
int countDealt(EdgeOp op, const FormulaShape &formula, const LanePlace &place, int unroll);

/// A formula on one round of a step's edges. What is the same across a head, such as a score, each
/// lane computes only for the edge that it is dealt, and hands to the head's other lanes. The whole
/// warp must call each method.
class EdgeRound {
public:
  EdgeRound(const EdgeLoop &edges, const FormulaShape &formula, Expr round);
  EdgeRound(const EdgeRound &) = delete;

  /// From the lane's value on its own edge, a function that gives it for each of the round's.
  std::function<Expr(Expr turn)> spread(Expr value) const;
  /// Calls `body` for each of the round's edges, with a formula in which `values` are prepared.
  void forEachEdge(llvm::ArrayRef<Value> values,
                   function_ref<void(Expr turn, Expr isValid, LaneFormula &)> body);

  /// The lane's own edge in the step, and the formula on that.
  Expr edge;
  LaneFormula own;

private:
  Expr reduceHeads(HeadOp op);

  const EdgeLoop &edges;
  Expr round;
  llvm::DenseMap<Value, std::function<Expr(Expr)>> spreadValues;
};

} // namespace gnn

#endif
