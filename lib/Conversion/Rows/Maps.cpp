#include "lib/Analysis/Epilogues.h"
#include "lib/Analysis/Schedules.h"
#include "lib/Conversion/Edges/Lanes.h"
#include "lib/Conversion/Lowerings.h"
#include "lib/Conversion/Rows/Chunks.h"

#include "llvm/ADT/SetVector.h"

namespace gnn {

static void mapChunks(ProgramBuilder &program, MapOp op) {
  int count = alignmentOf(widthOf(op), elementsPerAccess(op.getResult()));
  KernelBuilder kernel(program, "map", kChunkThreads, "Applies a formula to each element.");
  for (Value input : op.getInputs())
    pointerTo("in", input);
  Matrix out("out", op);
  forEachChunk(program.rowsOf(op), out.width, count, [&](Expr row, Expr feature) {
    out.write(row, feature, count, mapChunk(op, row, feature, count));
  });
}

static void mapHeads(ProgramBuilder &program, MapOp op, const FormulaShape &formula) {
  SmallVector<Operation *> maps{op};
  maps.append(getFusedOps(op));
  llvm::SetVector<Value> tensors;
  for (Operation *map : maps)
    tensors.insert_range(map->getOperands());
  int vector = alignmentOf(formula.headWidth(), 8);
  for (Value input : tensors)
    if (widthOf(input) > formula.heads)
      vector = std::min(vector, elementsPerAccess(input));
  int headLanes = powerOfTwoFor(formula.headWidth() / vector, 1, kWarpSize);
  int lanes = powerOfTwoFor(headLanes * formula.heads, 1, kWarpSize);
  LanePlace place{GroupShape::cover(formula, lanes, lanes * vector, vector)};

  KernelBuilder kernel(program, "map_heads", kChunkThreads,
                       "Applies a formula to each row, with " + Twine(lanes) + " lanes to a row.");
  Expr rowCount = parameter("row_count", program.rowsOf(op)), thread = threadIndex();
  Expr row = let("row", blockIndex() * (kChunkThreads / lanes) + thread / lanes);
  Expr isActive = let("is_active", row < rowCount);
  place.locate();
  llvm::DenseMap<Value, HeldRows> held;
  for (Value tensor : tensors)
    (held[tensor] = HeldRows(place, {"in", tensor})).fetch(0, rowIn(tensor, row), isActive);
  for (Operation *map : maps) {
    FormulaShape own(map);
    LaneFormula evaluation{own, place, [&](unsigned input, Expr i) {
                             return held.at(map->getOperand(input)).element(0, i);
                           }};
    Value yielded = cast<MapOp>(map).getBody()->getTerminator()->getOperand(0);
    evaluation.prepare(yielded);
    Matrix out("out", map->getResult(0));
    when(isActive, [&] { evaluation.store(yielded, out, row); });
  }
  kernel.launch(program.rowsOf(op), kChunkThreads / lanes, place.slabs());
}

void lowerMap(ProgramBuilder &program, MapOp op) {
  FormulaShape formula(op);
  if (formula.joinsFeatures || formula.width != widthOf(op))
    mapHeads(program, op, formula);
  else if (isFused(op->getNextNode()))
    lowerSumRows(program, op);
  else
    mapChunks(program, op);
}

} // namespace gnn
