#include "lib/Conversion/Epilogue.h"

using namespace mlir;

namespace gnn {

Epilogue::Epilogue(KernelBuilder &kernel, const Reduction &reduction) : kernel(kernel) {
  if (reduction.reducer == Reducer::Mean)
    offsets = kernel.planArray(kernel.getProgram().plan(reduction.graph, "csr"), "offsets");
  if (reduction.tiled)
    recompute.emplace(kernel, reduction.tiled);
  rowScales = kernel.tensor("row_scales", reduction.rowScale);
  partials = {kernel.parameter("partials", reduction.partials), widthOf(reduction.result)};
  out = {kernel.tensor("out", reduction.result), widthOf(reduction.result)};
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
    recompute->unlessFinite(row, feature, sums, count);
  Expr results = kernel.array("results", out.data.elementType(), count);
  kernel.unrolled("i", count, [&](Expr i) {
    Expr value = sums[i];
    if (factors.divisor.isSet())
      value = value / factors.divisor;
    if (factors.scale.isSet())
      value = value * factors.scale;
    results.store(i, narrowTo(results.elementType(), value));
  });
  out.write(kernel, row, feature, results, count);
}

void Epilogue::finishOrDefer(Expr target, const RowFactors &factors, Expr feature, Expr sums,
                             int count) {
  kernel.when(
      target >= 0, [&] { finish(target, factors, feature, sums, count); },
      [&] { partials.write(kernel, target ^ -1, feature, sums, count); });
}

void joinPartials(ProgramBuilder &program, const Reduction &reduction) {
  int64_t width = widthOf(reduction.result);
  int count = alignmentOf(width, 4);
  KernelBuilder kernel(program, "join", kChunkThreads,
                       "Adds each split row's partial sums, in a fixed order.");
  Matrix splitRows{kernel.planArray(reduction.plan, "split_rows"), 4};
  Epilogue epilogue(kernel, reduction);
  Value splitCount = program.count(reduction.plan, "split_rows");
  forEachChunk(kernel, splitCount, width, count, [&](Expr index, Expr feature) {
    Expr split = kernel.array("split", kernel.i32(), 4);
    splitRows.read(kernel, split, index, 0, 4);
    Expr target = kernel.let("target", split[0]);
    Expr first = kernel.let("first", split[1]);
    Expr parts = kernel.let("parts", split[2]);
    Expr stride = kernel.let("stride", split[3]);
    kernel.when(target >= 0, [&] {
      RowFactors factors = epilogue.loadFactors(target);
      Expr sums = kernel.array("sums", kernel.f32(), count, /*zeroed=*/true);
      Expr errors = kernel.array("errors", kernel.f32(), count, /*zeroed=*/true);
      kernel.loop("part", 0, parts, 1, /*unroll=*/8, [&](Expr part) {
        Expr addends = kernel.array("addends", kernel.f32(), count);
        epilogue.getPartials().read(kernel, addends, first + part * stride, feature, count);
        kernel.unrolled("i", count,
                        [&](Expr i) { addCompensated(kernel, sums, errors, i, addends[i]); });
      });
      epilogue.finish(target, factors, feature, sums, count);
    });
  });
}

} // namespace gnn
