#include "lib/Conversion/Edges/EdgeRound.h"

#include "dialects/GNN/TileForms.h"
#include "lib/Analysis/Epilogues.h"

#include "llvm/ADT/SetVector.h"

namespace gnn {

/// Whether a formula's value may differ between the edges of one row.
static bool variesByEdge(Value value) {
  return dependsOn(value, [](Value used) {
    auto input = dyn_cast<BlockArgument>(used);
    if (!input)
      return isa<IsLoopOp, RandomOp>(used.getDefiningOp());
    Endpoint endpoint =
        cast<EdgeOp>(input.getOwner()->getParentOp()).getEndpoint(input.getArgNumber());
    return endpoint == Endpoint::Source || endpoint == Endpoint::Edge;
  });
}

int countDealt(EdgeOp op, const FormulaShape &formula, const LanePlace &place, int unroll) {
  // Handing a value round costs about as much as this many steps.
  constexpr int kStepsPerShuffle = 3;
  auto sum = dyn_cast<AggregateOp>(*op);
  bool scoresFeatures = isSoftmax(op) && widthOf(op->getResult(1)) > formula.heads;
  if (unroll > place.lanes || scoresFeatures || (sum && getFusedEdgeMap(sum)))
    return 1;
  int64_t steps = llvm::count_if(op.getFormula().without_terminator(), [&](Operation &step) {
    return !formula.isWide(step.getResult(0)) && variesByEdge(step.getResult(0));
  });
  return formula.joinsFeatures || steps > kStepsPerShuffle ? std::min(unroll, place.headLanes) : 1;
}

EdgeRound::EdgeRound(const EdgeLoop &edges, const FormulaShape &formula, Expr round)
    : edge(edges.dealtEdge(round)), own(edges.formulaOnDealt(formula, round)), edges(edges),
      round(round) {
  if (edges.dealt > 1)
    own.reduceElsewhere = [this](HeadOp op) { return reduceHeads(op); };
}

std::function<Expr(Expr)> EdgeRound::spread(Expr value) const {
  if (edges.dealt == 1 || !value.isSet())
    return [value](Expr) { return value; };
  // A shuffle takes no booleans.
  bool isTruth = value.type().isInteger(1);
  Expr sent = let("own_value", isTruth ? select(value, integer(1), 0) : value);
  Array all = Array("spread", sent.type(), edges.dealt).fill([&](Expr turn) {
    return shuffle(sent, turn, edges.dealt);
  });
  return [=](Expr turn) { return isTruth ? all[turn] != 0 : all[turn]; };
}

void EdgeRound::forEachEdge(llvm::ArrayRef<Value> values,
                            function_ref<void(Expr, Expr, LaneFormula &)> body) {
  for (Value value : values)
    own.prepare(value);
  if (edges.dealt == 1)
    return body(0, edges.isValid(edge), own);
  llvm::SetVector<Value> needed(llvm::from_range, values);
  SmallVector<Value> narrow;
  for (size_t next = 0; next < needed.size(); ++next)
    if (!own.formula.isWide(needed[next]))
      narrow.push_back(needed[next]);
    else if (Operation *op = needed[next].getDefiningOp())
      needed.insert_range(op->getOperands());
  for (Value value : narrow)
    if (!spreadValues.contains(value) && variesByEdge(value))
      spreadValues[value] = spread(own.at(value));
  for (Expr turn : unrolled("turn", edges.dealt)) {
    Expr each = round * edges.dealt + turn;
    LaneFormula formula = edges.formulaOn(own.formula, each);
    for (Value value : narrow)
      formula.narrow[value] =
          spreadValues.contains(value) ? spreadValues[value](turn) : own.at(value);
    body(turn, edges.isValid(each), formula);
  }
}

/// Each exchange halves the edges that a lane has a part of, until only its own is left.
Expr EdgeRound::reduceHeads(HeadOp op) {
  Array parts = floats("parts", edges.dealt);
  forEachEdge(op.getValue(), [&](Expr turn, Expr, LaneFormula &formula) {
    parts.store(turn, formula.reduceInLane(op));
  });
  for (int mask = 1; mask < edges.dealt; mask *= 2) {
    Expr keepsOdd = let("keeps_odd", (own.place.lane & mask) != 0);
    for (Expr i : unrolled("i", edges.dealt / mask / 2)) {
      Expr even = let("even", parts[2 * i]), odd = let("odd", parts[2 * i + 1]);
      parts.store(i, combineFor(op, select(keepsOdd, odd, even),
                                shuffleXor(select(keepsOdd, even, odd), mask)));
    }
  }
  auto combine = [&](Expr a, Expr b) { return combineFor(op, a, b); };
  return let("own_head", acrossLanes(*parts, own.place.headLanes, combine, edges.dealt));
}

} // namespace gnn
