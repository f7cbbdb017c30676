#include "lib/Conversion/TileKernel.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace gnn {

/// A thread takes one bitmap word, and writes its lane's eight values of each A fragment in it.
Value spreadWeights(ProgramBuilder &program, AggregateOp op, Value plan) {
  constexpr int kValues = 8;
  TileShape shape(op);
  Value tensor = op.matchProduct().weights;
  Type element = getElementTypeOrSelf(tensor);
  Value tileCount = program.count(plan, "tiles");
  Value buffer = program.allocate(tileCount, shape.weightElements(), element);

  KernelBuilder kernel(program, "spread_weights", kChunkThreads,
                       "Lays the edges' weights out as the Tensor Cores read them.");
  Matrix bitmaps{kernel.planArray(plan, "bitmaps"), shape.bitmapWords()};
  Matrix wordEdges{kernel.planArray(plan, "word_edges"), shape.bitmapWords()};
  Expr edgeIds = kernel.planArray(plan, "bit_edge_ids");
  Expr weights = kernel.tensor("weights", tensor);
  Matrix out{kernel.parameter("out", buffer), shape.weightElements()};
  SelfLoopsOp loops = getSelfLoops(op.getGraph());
  int steps = std::min(shape.steps(), 4);

  forEachChunk(kernel, tileCount, shape.bitmapWords(), 1, [&](Expr tile, Expr word) {
    Expr bits = kernel.let("bits", bitmaps.at(tile, 0)[word]);
    Expr firstId = kernel.let("first_id", edgeIds + wordEdges.at(tile, 0)[word]);
    auto bitOf = [&](Expr value) {
      Expr registerIndex = value / 2;
      return registerIndex + value % 2 * 16;
    };
    auto isEdge = [&](Expr value) { return isNonZero(bits >> bitOf(value) & 1); };
    Expr ids = kernel.array("ids", kernel.i32(), steps * kValues);
    kernel.unrolled("i", steps * kValues, [&](Expr i) {
      Expr below = bits & (Expr(0x7FFFFFFF) >> (31 - bitOf(i)));
      Expr from = firstId + kernel.call<math::CtPopOp>(below);
      Expr to = ids + i;
      kernel.fetch(to, from, 1, isEdge(i));
    });
    Expr values = kernel.array("values", element, steps * kValues);
    kernel.unrolled("i", steps * kValues, [&](Expr i) {
      Expr isGiven = isEdge(i);
      if (loops)
        isGiven = both(isGiven, ids[i] >= 0);
      Expr to = values + i;
      kernel.fetch(to, weights + ids[i], 1, isGiven);
    });
    kernel.unrolled("i", steps * kValues, [&](Expr i) {
      Expr value = toFloat(values[i]);
      if (loops) {
        Expr isAdded = ids[i] < 0;
        value = select(isAdded, kernel.number(loops.getFill()), value);
      }
      values.store(i, narrowTo(element, select(isEdge(i), value, 0)));
    });
    kernel.unrolled("k", steps, [&](Expr step) {
      Expr fragment = (word / kWarpSize * steps + step) * kWarpSize;
      Expr first = (fragment + word % kWarpSize) * kValues;
      out.write(kernel, tile, first, values + step * kValues, kValues);
    });
  });
  return buffer;
}

} // namespace gnn
