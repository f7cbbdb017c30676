// Kernels that move or count rows, with no formula.

#include "lib/Conversion/Chains/Storage.h"
#include "lib/Conversion/Lowerings.h"
#include "lib/Conversion/Rows/Chunks.h"

namespace gnn {

void lowerDegree(ProgramBuilder &program, DegreeOp op) {
  KernelBuilder kernel(program, "degree", kChunkThreads, "Counts each destination's edges.");
  Expr offsets = csrArray(op.getGraph(), "offsets"), out = pointerTo("out", op);
  forEachChunk(program.rowsOf(op), 1, 1,
               [&](Expr row, Expr) { out.store(row, toFloat(offsets[row + 1] - offsets[row])); });
}

void lowerConcat(ProgramBuilder &program, ConcatOp op) {
  if (isDoneByChains(op))
    return;
  KernelBuilder kernel(program, "concat", kChunkThreads, "Puts runs of columns side by side.");
  Matrix out("out", op);
  int count = elementsPerAccess(out.element());
  for (const Piece &piece : op.getPieces())
    for (int64_t columns : {piece.start, piece.count, piece.tensor ? widthOf(piece.tensor) : 0})
      count = alignmentOf(columns, count);
  forEachChunk(program.rowsOf(op), out.width, count, [&](Expr row, Expr feature) {
    Array values("values", out.element(), count, /*zeroed=*/true);
    inPieceAt(op.getPieces(), feature, out.width,
              [&](Value piece, Expr own) { Matrix("in", piece).read(row, own, values); });
    out.write(row, feature, values);
  });
}

void lowerMergeHeads(ProgramBuilder &program, MergeHeadsOp op) {
  KernelBuilder kernel(program, "merge_heads", kChunkThreads, "Adds each row's heads together.");
  Matrix in("in", op.getInput()), out("out", op);
  int count = alignmentOf(out.width, elementsPerAccess(op.getInput()));
  forEachChunk(program.rowsOf(op), out.width, count, [&](Expr row, Expr feature) {
    Array sums = zeros("sums", count);
    for (Expr first : Loop("first", feature, in.width, static_cast<int>(out.width), /*unroll=*/4))
      sums.addAll(in.read(row, first, count));
    out.write(row, feature, count, sums);
  });
}

void lowerRepeatHeads(ProgramBuilder &program, RepeatHeadsOp op) {
  KernelBuilder kernel(program, "repeat_heads", kChunkThreads, "Repeats each row for every head.");
  Matrix in("in", op.getInput()), out("out", op);
  int count = alignmentOf(in.width, elementsPerAccess(out.element()));
  forEachChunk(program.rowsOf(op), out.width, count, [&](Expr row, Expr feature) {
    out.write(row, feature, count, in.read(row, feature % in.width, count));
  });
}

void clearBuffer(ProgramBuilder &program, Value tensor) {
  KernelBuilder kernel(program, "clear", kChunkThreads, "Sets every element to zero.");
  Matrix out("out", tensor);
  int count = alignmentOf(out.width, elementsPerAccess(tensor));
  forEachChunk(program.rowsOf(tensor), out.width, count, [&](Expr row, Expr feature) {
    out.write(row, feature, Array("zeros", out.element(), count, /*zeroed=*/true));
  });
}

void copyRows(ProgramBuilder &program, Value tensor, Value scale, const Buffer &to) {
  int count = alignmentOf(to.width, elementsPerAccess(tensor));
  KernelBuilder kernel(program, scale ? "scale_rows" : "copy_rows", kChunkThreads,
                       Twine(scale ? "Scales" : "Copies") + " rows of " + Twine(widthOf(tensor)) +
                           " features into rows of " + Twine(to.width) + ".");
  Matrix in("in", tensor), scales("scales", scale), out("out", to);
  forEachChunk(program.rowsOf(tensor), to.width, count, [&](Expr row, Expr feature) {
    Array values = in.read(row, feature, count, /*zeroed=*/true);
    if (scale) {
      Expr factor = let("scale", toFloat(*scales.at(row)));
      values.fill([&](Expr i) { return values(i) * factor; });
    }
    out.write(row, feature, values);
  });
}

Buffer prepareRows(ProgramBuilder &program, Value tensor, int bytes, Value scale) {
  Type element = getElementTypeOrSelf(tensor);
  auto width = static_cast<int64_t>(llvm::alignTo(widthOf(tensor), bytes / bytesOf(element)));
  if (!scale && width == widthOf(tensor))
    return {program.bufferOf(tensor), width};
  Buffer prepared = program.allocate(program.rowsOf(tensor), width, element);
  copyRows(program, tensor, scale, prepared);
  return prepared;
}

} // namespace gnn
