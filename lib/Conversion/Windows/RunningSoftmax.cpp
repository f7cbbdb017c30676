#include "lib/Conversion/Windows/RunningSoftmax.h"

namespace gnn {

void RunningSoftmax::enter(const Stage &stage) {
  sums.enter(stage);
  seen.set(*seen | tiles.bits);
}

void RunningSoftmax::moveBase(Expr statistic, Expr base) const {
  base = let("base", base);
  Expr factor = let("factor", exponential(bases[statistic] - base));
  bases.store(statistic, base);
  totals.store(statistic, totals[statistic] * factor);
  sums.scale(statistic, factor);
}

void RunningSoftmax::normalize() const {
  for (Expr i : unrolled("i", bases.size)) {
    Expr shift = emit<mlir::math::LogOp>(acrossLanes(totals[i], 4));
    moveBase(i, maximum(bases[i] + shift, identityOf(Reducer::Softmax)));
  }
}

void RunningSoftmax::finish() const {
  shareSeen();
  totals.fill([&](Expr i) { return acrossLanes(totals[i], 4); });
  when(tiles.firstPartial < 0, [&] {
    for (Expr i : unrolled("i", bases.size)) {
      Expr hasNoEdges = let("is_empty", isEmpty(i));
      bases.store(i, select(hasNoEdges, 0, bases[i]));
      totals.store(i, select(hasNoEdges, 1, totals[i]));
      // The root is exact to 21 bits, in a fraction of a division's instructions.
      Expr root = let("root", emit<mlir::math::RsqrtOp>(totals[i]));
      sums.scale(i, let("inverse", tiles.shape.isF32() ? 1 / totals[i] : root * root));
    }
  });
  sums.forEachStatistic([&](Expr, Expr target, Expr head, auto pick) {
    tiles.epilogues.front().finishStatistics(target, head, pick(bases), pick(totals));
  });
  sums.store();
}

} // namespace gnn
