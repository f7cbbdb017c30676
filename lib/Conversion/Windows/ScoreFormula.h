#ifndef GNN_LIB_CONVERSION_WINDOWS_SCOREFORMULA_H
#define GNN_LIB_CONVERSION_WINDOWS_SCOREFORMULA_H

#include "lib/Conversion/Tile/Evaluation.h"
#include "lib/Conversion/Tile/Matrix.h"

namespace gnn {

/// A ScoreForm's formula on one head of one edge. The formula is linear in its whole rows. So the
/// dot product stands in for the query, and 1 for the key. Unless the value is known, 1 stands in
/// for it too, and the message is then the value's factor.
struct ScoreFormula : Evaluation {
  ScoreFormula(const ScoreForm &form, Expr head, Expr destination)
      : Evaluation{{{}, destination, {}, AddedLoops(EdgeOp(form.op).getGraph())}, head},
        form(form) {}

  Expr operator()(Value value) {
    return evaluate(value, [&](Value wanted) {
      if (auto sum = wanted.getDefiningOp<HeadSumOp>())
        return (*this)(sum.getValue());
      auto input = llvm::dyn_cast<BlockArgument>(wanted);
      if (!input)
        return Expr();
      return !form.shape.isWide(input) ? read(input) : input == form.query ? dot : number(1);
    });
  }

  /// Reads a narrow input's element from global memory.
  Expr read(BlockArgument input) const {
    Matrix values("in", form.tensorOf(input));
    Expr column = values.width == 1 ? 0 : head;
    Endpoint end = form.endpointOf(input);
    Expr row = end == Endpoint::Source ? edge.source : edge.destination;
    if (end != Endpoint::Edge)
      return toFloat(values.at(end == Endpoint::Parameter ? 0 : row)[column]);
    Array given("edge_value", values.element(), 1, /*zeroed=*/true);
    given.fetch(values.at(edge.id, column), isEdge && edge.loops.hasRow(edge.id));
    return edge.loops.orFill(edge.id, given(0));
  }

  const ScoreForm &form;
  Expr dot;
  /// If it is false, there is no edge, and the result may be anything.
  Expr isEdge = 1;
};

} // namespace gnn

#endif
