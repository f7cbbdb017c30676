#include "dialects/GNN/Formula.h"
#include "lib/Analysis/Epilogues.h"
#include "lib/Conversion/Lowerings.h"
#include "lib/Conversion/Rows/Chunks.h"

namespace gnn {

static void mapChunks(ProgramBuilder &program, MapOp op) {
  int count = alignmentOf(widthOf(op), elementsPerAccess(op.getResult()));
  KernelBuilder kernel(program, "map", kChunkThreads, "Applies a formula to each element.");
  for (Value input : op.getInputs()) {
    storeOver(input, op);
    pointerTo("in", input);
  }
  Matrix out("out", op);
  forEachChunk(program.rowsOf(op), out.width, count, [&](Expr row, Expr feature) {
    out.write(row, feature, count, mapChunk(op, row, feature, count));
  });
}

void lowerMap(ProgramBuilder &program, MapOp op) {
  if (op->getNumOperands() == 1 && findCastOf(lookThroughFusion(op->getOperand(0))) == op)
    return;
  if (!isElementwise(op))
    lowerRowMaps(program, op);
  else if (isFused(op->getNextNode()))
    lowerSumRows(program, op);
  else
    mapChunks(program, op);
}

} // namespace gnn
