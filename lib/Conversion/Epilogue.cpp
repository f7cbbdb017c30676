#include "lib/Conversion/Epilogue.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace gnn {

Expr identityOf(KernelBuilder &kernel, Reducer reducer) {
  const llvm::fltSemantics &f32 = APFloat::IEEEsingle();
  if (reducer == Reducer::Softmax)
    return kernel.number(APFloat::getLargest(f32, /*Negative=*/true));
  return kernel.number(isLinear(reducer) ? APFloat::getZero(f32)
                                         : APFloat::getInf(f32, reducer == Reducer::Max));
}

void accumulate(Reducer reducer, Expr sums, Expr i, Expr value) {
  ImplicitLocOpBuilder &builder = sums.builder();
  if (reducer == Reducer::Max)
    sums.store(i, {builder, arith::MaximumFOp::create(builder, sums[i].value(), value.value())});
  else if (reducer == Reducer::Min)
    sums.store(i, {builder, arith::MinimumFOp::create(builder, sums[i].value(), value.value())});
  else
    sums.add(i, value);
}

Epilogue::Epilogue(KernelBuilder &kernel, const Reduction &reduction)
    : kernel(kernel), fused(kernel, reduction.result) {
  if (reduction.reducer == Reducer::Mean)
    offsets = kernel.planArray(kernel.getProgram().plan(reduction.graph, "csr"), "offsets");
  if (reduction.tiled)
    recompute.emplace(kernel, reduction.tiled);
  rowScales = kernel.tensor("row_scales", reduction.rowScale);
  partials = {kernel.parameter("partials", reduction.partials), widthOf(reduction.result)};
  if (!reduction.statistics)
    return;
  int64_t heads = widthOf(reduction.statistics);
  partialStatistics = {kernel.parameter("partial_statistics", reduction.partialStatistics),
                       2 * heads};
  if (!reduction.statistics.use_empty())
    statistics = {kernel.tensor("statistics", reduction.statistics), heads};
  if (Operation *op = reduction.statistics.getDefiningOp();
      op->getNumResults() > 2 && !op->getResult(2).use_empty())
    corrections = {kernel.tensor("corrections", op->getResult(2)), heads};
}

RowFactors Epilogue::loadFactors(Expr row) {
  RowFactors factors;
  if (offsets.isSet()) {
    Expr end = offsets[row + 1];
    factors.divisor = kernel.let("divisor", toFloat(maximum(end - offsets[row], 1)));
  }
  if (rowScales.isSet())
    factors.scale = kernel.let("row_scale", toFloat(rowScales[row]));
  return factors;
}

void Epilogue::finish(Expr row, const RowFactors &factors, Expr feature, Expr sums, int count) {
  if (recompute)
    recompute->unlessFinite(row, feature, sums, count, factors.divisor);
  finishExact(row, factors, feature, sums, count);
}

void Epilogue::finishExact(Expr row, const RowFactors &factors, Expr feature, Expr sums,
                           int count) {
  fused.finish(row, feature, count, [&](Expr i) {
    Expr value = sums[i];
    if (factors.divisor.isSet())
      value = value / factors.divisor;
    return factors.scale.isSet() ? value * factors.scale : value;
  });
}

void Epilogue::finishOrDefer(Expr target, const RowFactors &factors, Expr feature, Expr sums,
                             int count) {
  kernel.when(
      target >= 0, [&] { finish(target, factors, feature, sums, count); },
      [&] { partials.write(kernel, target ^ -1, feature, sums, count); });
}

void Epilogue::finishStatistics(Expr target, Expr head, Expr peak, Expr total) {
  kernel.when(target < 0, [&] {
    Expr row = target ^ -1;
    Expr pair = kernel.let("pair", partialStatistics.at(row, head * 2));
    pair.store(0, peak);
    pair.store(1, total);
  });
  if (!statistics.data.isSet() && !corrections.data.isSet())
    return;
  kernel.when(target >= 0, [&] {
    Expr logSum = kernel.let("log_sum", peak + kernel.call<math::LogOp>(total));
    if (statistics.data.isSet())
      statistics.at(target, head).store(0, logSum);
    if (corrections.data.isSet()) {
      Expr correction = kernel.call<math::ExpOp>(logSum - peak) / total;
      corrections.at(target, head).store(0, correction);
    }
  });
}

} // namespace gnn
