#include "lib/Conversion/Output/Epilogue.h"

namespace gnn {

Epilogue::Epilogue(const Reduction &reduction) : fused(reduction.result) {
  AggregateOp op = reduction.op;
  if (reduction.reducer == Reducer::Mean)
    offsets = csrArray(reduction.graph, "offsets");
  if (reduction.isTiled())
    redo.emplace(op);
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
  fused.finish(row, feature, sums.size, [&](Expr i) {
    return times(factors.divisor.isSet() ? sums[i] / factors.divisor : sums[i], factors.scale);
  });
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
    Array logSums = floats("log_sums", peaks.size).fill([&](Expr i) {
      return peaks[i] + emit<mlir::math::LogOp>(totals[i]);
    });
    if (statistics.isSet())
      statistics.write(target, head, peaks.size, logSums);
    if (corrections.isSet())
      corrections.write(target, head, peaks.size, [&](Expr i) {
        return emit<mlir::math::ExpOp>(logSums[i] - peaks[i]) / totals[i];
      });
  });
}

} // namespace gnn
