#include "lib/Conversion/Output/Epilogue.h"

namespace gnn {

SmallVector<Reduction, 1> listReductions(ProgramBuilder &program, AggregateOp op, Value plan) {
  SmallVector<Reduction, 1> reductions{{program, op, plan}};
  Buffer statistics = reductions.front().partialStatistics;
  for (unsigned result = isSoftmax(op) ? 3 : 1; result < op.getNumResults(); ++result)
    reductions.emplace_back(program, op, plan, result, statistics);
  return reductions;
}

/// A quotient that is corrected by its remainder. It costs half of a division, which also takes a
/// slow path for each 0.
static Expr divide(Expr sum, Expr divisor, Expr reciprocal) {
  Expr quotient = let("quotient", sum * reciprocal);
  Expr remainder = emit<mlir::math::FmaOp>(quotient, emit<mlir::arith::NegFOp>(divisor), sum);
  return select(isFinite(quotient), emit<mlir::math::FmaOp>(remainder, reciprocal, quotient),
                quotient);
}

Epilogue::Epilogue(const Reduction &reduction) : fused(reduction.result) {
  AggregateOp op = reduction.op;
  if (reduction.reducer == Reducer::Mean)
    offsets = csrArray(reduction.graph, "offsets");
  // Only whole rows are added up by Tensor Cores.
  if (reduction.isTiled() &&
      (op.matchProduct().features || widthOf(reduction.result) > FormulaShape(op).heads))
    redo.emplace(op, reduction.result);
  rowScales = pointerTo("row_scales", op.getRowScale());
  partials = {"partials", reduction.partials};
  if (reduction.reducer != Reducer::Softmax)
    return;
  auto ifRead = [&](unsigned index) {
    bool isOwn = reduction.result == op.getResult() && index < op->getNumResults();
    return isOwn && !op->getResult(index).use_empty() ? op->getResult(index) : Value();
  };
  partialStatistics = {"partial_statistics", reduction.partialStatistics};
  statistics = {"statistics", ifRead(1)};
  corrections = {"corrections", ifRead(2)};
}

RowFactors Epilogue::loadFactors(Expr row) const {
  return {offsets.isSet() ? let("divisor", toFloat(maximum(offsets[row + 1] - offsets[row], 1)))
                          : Expr(),
          rowScales.isSet() ? let("row_scale", toFloat(rowScales[row])) : Expr()};
}

void Epilogue::finish(Expr row, const RowFactors &factors, Expr feature, Array sums,
                      bool areExact) {
  if (redo && !areExact)
    redo->unlessFinite(row, feature, sums, factors.divisor);
  if (factors.divisor.isSet()) {
    Expr reciprocal = let("reciprocal", 1 / factors.divisor);
    sums = floats("means", sums.size).fill([&](Expr i) {
      return divide(sums[i], factors.divisor, reciprocal);
    });
  }
  fused.finish(row, feature, sums.size, [&](Expr i) { return times(sums[i], factors.scale); });
}

void Epilogue::finishOrDefer(Expr target, const RowFactors &factors, Expr feature, Array sums) {
  when(
      target >= 0, [&] { finish(target, factors, feature, sums); },
      [&] { partials.write(~target, feature, sums); });
}

void Epilogue::finishStatistics(Expr target, Expr head, Array peaks, Array totals) const {
  when(target < 0, [&] {
    for (Expr i : unrolled("i", peaks.size))
      when(isWithin(head + i, partialStatistics.width / 2, peaks.size), [&] {
        Expr pair = let("pair", partialStatistics.at(~target, (head + i) * 2));
        pair.store(0, peaks[i]);
        pair.store(1, totals[i]);
      });
  });
  when(statistics.isSet() || corrections.isSet() ? target >= 0 : 0, [&] {
    Array logSums =
        floats("log_sums", peaks.size).fill([&](Expr i) { return logSumOf(peaks[i], totals[i]); });
    if (statistics.isSet())
      statistics.write(target, head, peaks.size, logSums);
    if (corrections.isSet())
      corrections.write(target, head, peaks.size,
                        [&](Expr i) { return correctionOf(logSums[i], peaks[i], totals[i]); });
  });
}

} // namespace gnn
