#include "lib/Conversion/Windows/RunningSoftmax.h"

namespace gnn {

void RunningSoftmax::enter(const Stage &stage) {
  tiles.enter(stage);
  seen.set(*seen | tiles.bits);
  values = tiles.rowsIn(tiles.operands.back(), stage.index);
  values.data = let("values", values.data);
}

void RunningSoftmax::scaleSums(Expr statistic, Expr factor) const {
  sumsOf(statistic / 2).part(0, shape.headFeatures).mapRow(statistic % 2, [&](Expr sum) {
    return sum * factor;
  });
}

void RunningSoftmax::moveBase(Expr statistic, Expr base) const {
  base = let("base", base);
  Expr factor = let("factor", exponential(bases[statistic] - base));
  bases.store(statistic, base);
  totals.store(statistic, totals[statistic] * factor);
  scaleSums(statistic, factor);
}

void RunningSoftmax::normalize() const {
  for (Expr i : unrolled("i", bases.size)) {
    Expr shift = emit<mlir::math::LogOp>(acrossLanes(totals[i], 4));
    moveBase(i, maximum(bases[i] + shift, identityOf(Reducer::Softmax)));
  }
}

void RunningSoftmax::startProducts(const Fragments &a, Expr firstHead, int headCount,
                                   Expr firstStep, bool addsWeights) const {
  constexpr auto kAsGiven = SharedOperand::Use::AsGiven;
  bool appendsOnes = addsWeights && shape.appendsOnes();
  int steps = a.size / kFragment / headCount;
  SharedOperand b(values, kAsGiven, shape.instruction, tiles.warpFeature,
                  appendsOnes ? tiles.ones().data : Expr());
  startBatch(shape.instruction, sumsOf(firstHead, headCount), [&] {
    for (Expr step : unrolled("k", steps))
      for (Expr h : unrolled("h", headCount)) {
        Fragments own = a.part(h * steps + step, kFragment);
        Expr head = firstHead + h;
        if (addsWeights && !shape.hasOnes()) {
          Expr ones = select(laneIndex() / 4 == head, integer(oneOf(a.element) * 0x10001), 0);
          mma(weightSums, own, {words("ones", 2).setAll(ones), a.element});
        }
        mma(sumsOf(head).part(0, appendsOnes ? headColumns : shape.headFeatures), own, b,
            (firstStep + step) * kBand, head * shape.headFeatures);
        if (addsWeights && shape.hasOnes() && !appendsOnes)
          mma(sumsOf(head).part(shape.headFeatures / 8, 8), own,
              {tiles.ones(), kAsGiven, shape.instruction});
      }
  });
}

Expr RunningSoftmax::weightSum(Expr statistic) const {
  Expr head = statistic / 2, half = statistic % 2;
  Expr sum = shape.hasOnes() ? sumsOf(head).inRow(half, shape.headFeatures / 4)
                             : weightSums.inRow(half, head % 2);
  return select(laneIndex() % 4 == head / 2, sum, 0);
}

void RunningSoftmax::finish() const {
  syncWarp(); // The sums will replace the queries in shared memory.
  shareSeen();
  totals.fill([&](Expr i) { return acrossLanes(totals[i], 4); });
  when(tiles.firstPartial < 0, [&] {
    for (Expr i : unrolled("i", bases.size)) {
      Expr hasNoEdges = let("is_empty", isEmpty(i));
      bases.store(i, select(hasNoEdges, 0, bases[i]));
      totals.store(i, select(hasNoEdges, 1, totals[i]));
      // Exact to 21 bits, in a fraction of a division's instructions.
      Expr root = let("root", emit<mlir::math::RsqrtOp>(totals[i]));
      scaleSums(i, let("inverse", root * root));
    }
  });
  comment("A row's four lanes take its statistics in turn.");
  for (Expr i : unrolled("i", (tiles.heads + 1) / 2))
    finishStatistics(i * 4);
  auto withoutWeights = [&](Expr i) { return sums[i + i / (shape.headFeatures / 2) * kFragment]; };
  Array results =
      shape.hasOnes() ? floats("results", shape.sumsPerThread()).fill(withoutWeights) : Array(sums);
  tiles.storeBand(0, RegisterTile(results));
}

void RunningSoftmax::finishStatistics(Expr first) const {
  int count = std::min(bases.size, 4);
  Expr member = let("member", laneIndex() % 4);
  auto pick = [&](StringRef name, Expr array) {
    Expr picked = array[first];
    for (int choice = 1; choice < count; ++choice)
      picked = select(member == choice, array[first + choice], picked);
    return let(name, picked);
  };
  Expr half = let("half", member % 2);
  Expr head = (first + member) / 2;
  Expr row = let("row", tiles.rowOf(half));
  Expr base = pick("base", bases), total = pick("total", totals);
  when(row >= 0 && isWithin(member, count, 4) && tiles.hasHead(head), [&] {
    Expr target = tiles.targetOf(row, tiles.firstBand * kBand + half * 8 + laneIndex() / 4);
    tiles.epilogue->finishStatistics(target, tiles.firstHead + head, base, total);
  });
}

} // namespace gnn
