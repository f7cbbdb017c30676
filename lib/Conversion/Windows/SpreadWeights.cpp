#include "lib/Conversion/Lowerings.h"
#include "lib/Conversion/Rows/Chunks.h"
#include "lib/Conversion/Tile/Evaluation.h"

namespace gnn {

/// A thread takes one bitmap word, and writes its lane's eight values of each fragment in it.
Buffer spreadWeights(ProgramBuilder &program, AggregateOp op, Value plan) {
  TileShape shape(op);
  Value tensor = op.matchProduct().weights, tileCount = program.count(plan, "tiles");
  Buffer buffer = program.allocate(tileCount, shape.weightElements(), getElementTypeOrSelf(tensor));
  KernelBuilder kernel(program, "spread_weights", kChunkThreads,
                       "Lays the edges' weights out as the Tensor Cores read them.");
  Matrix bitmaps(planArray(plan, "bitmaps"), shape.bitmapWords());
  Matrix wordEdges(planArray(plan, "word_edges"), shape.bitmapWords());
  Expr edgeIds = planArray(plan, "bit_edge_ids"), weights = pointerTo("weights", tensor);
  Matrix out("out", buffer);
  AddedLoops loops(op.getGraph());
  int steps = std::min(shape.steps(), 4);
  forEachChunk(tileCount, shape.bitmapWords(), 1, [&](Expr tile, Expr word) {
    Expr bits = let("bits", bitmaps.at(tile)[word]);
    Expr firstId = let("first_id", edgeIds + wordEdges.at(tile)[word]);
    auto bitOf = [](Expr i) { return i / 2 + i % 2 * 16; };
    auto isEdge = [&](Expr i) { return hasBit(bits, bitOf(i)); };
    Array ids = words("ids", steps * 8), values("values", out.element(), ids.size);
    for (Expr i : unrolled("i", ids.size))
      ids.part(i, 1).fetch(firstId + bitsBelow(bits, bitOf(i)), isEdge(i));
    for (Expr i : unrolled("i", ids.size))
      values.part(i, 1).fetch(weights + ids[i], isEdge(i) && loops.hasRow(ids[i]));
    values.fill([&](Expr i) { return select(isEdge(i), loops.orFill(ids[i], values(i)), 0); });
    for (Expr step : unrolled("k", steps))
      out.write(tile, ((word / kWarpSize * steps + step) * kWarpSize + word % kWarpSize) * 8,
                values.part(step, 8));
  });
  return buffer;
}

} // namespace gnn
