#include "lib/Conversion/Lowerings.h"
#include "lib/Conversion/Rows.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace gnn {

static int elementsPerAccess(Value tensor) {
  return kAccessBytes / bytesOf(getElementTypeOrSelf(tensor));
}

void lowerMap(ProgramBuilder &program, MapOp op) {
  int64_t width = widthOf(op.getResult());
  int count = alignmentOf(width, elementsPerAccess(op.getResult()));
  KernelBuilder kernel(program, "map", kChunkThreads, "Applies a formula to each element.");
  SmallVector<Matrix> inputs;
  for (Value input : op.getInputs())
    inputs.push_back({kernel.tensor("in", input), widthOf(input)});
  Matrix out{kernel.tensor("out", op.getResult()), width};

  forEachChunk(kernel, program.rowsOf(op.getResult()), width, count, [&](Expr row, Expr feature) {
    SmallVector<Expr> values;
    for (auto [input, tensor] : llvm::zip(inputs, op.getInputs())) {
      bool hasRows = hasDynamicRows(cast<RankedTensorType>(tensor.getType()));
      int size = input.width == width ? count : 1;
      values.push_back(kernel.array("values", input.data.elementType(), size));
      input.read(kernel, values.back(), hasRows ? row : 0, input.width == width ? feature : 0,
                 size);
    }
    Expr results = kernel.array("results", out.data.elementType(), count);
    kernel.unrolled("i", count, [&](Expr i) {
      SmallVector<Expr> elements;
      for (auto [input, loaded] : llvm::zip(inputs, values))
        elements.push_back(toFloat(loaded[input.width == width ? i : 0]));
      results.store(i, narrowTo(results.elementType(), kernel.evaluate(*op.getBody(), elements)));
    });
    out.write(kernel, row, feature, results, count);
  });
}

void lowerDegree(ProgramBuilder &program, DegreeOp op) {
  KernelBuilder kernel(program, "degree", kChunkThreads, "Counts each destination's edges.");
  Expr offsets = kernel.planArray(program.plan(op.getGraph(), "csr"), "offsets");
  Expr out = kernel.tensor("out", op.getResult());
  forEachChunk(kernel, program.rowsOf(op.getResult()), 1, 1, [&](Expr row, Expr /*feature*/) {
    Expr end = offsets[row + 1];
    out.store(row, narrowTo(out.elementType(), toFloat(end - offsets[row])));
  });
}

void copyRows(ProgramBuilder &program, Value tensor, Value scale, Value buffer, int64_t width) {
  int count = alignmentOf(width, elementsPerAccess(tensor));
  KernelBuilder kernel(program, scale ? "scale_rows" : "copy_rows", kChunkThreads,
                       Twine(scale ? "Scales" : "Copies") + " rows of " + Twine(widthOf(tensor)) +
                           " features into rows of " + Twine(width) + ".");
  Matrix in{kernel.tensor("in", tensor), widthOf(tensor)};
  Expr scales = kernel.tensor("scales", scale);
  Matrix out{kernel.parameter("out", buffer), width};
  forEachChunk(kernel, program.rowsOf(tensor), width, count, [&](Expr row, Expr feature) {
    Expr values = kernel.array("values", in.data.elementType(), count, /*zeroed=*/true);
    in.read(kernel, values, row, feature, count);
    if (scale) {
      Expr factor = kernel.let("scale", toFloat(scales[row]));
      kernel.unrolled("i", count, [&](Expr i) {
        values.store(i, narrowTo(values.elementType(), toFloat(values[i]) * factor));
      });
    }
    out.write(kernel, row, feature, values, count);
  });
}

} // namespace gnn
