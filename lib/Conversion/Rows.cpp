#include "lib/Conversion/Rows.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace gnn {

int elementsPerAccess(Value tensor) { return kAccessBytes / bytesOf(getElementTypeOrSelf(tensor)); }

Expr narrowAll(KernelBuilder &kernel, Type type, int count, Elements elements) {
  Expr results = kernel.array("results", type, count);
  kernel.unrolled("i", count, [&](Expr i) { results.store(i, narrowTo(type, elements(i))); });
  return results;
}

/// Calls `move` with the offset and size of each aligned piece that is within the row.
static void forEachPiece(KernelBuilder &kernel, int64_t width, Expr feature, int count,
                         function_ref<void(Expr, int)> move) {
  int piece = alignmentOf(width, count);
  kernel.unrolled("part", count / piece, [&](Expr part) {
    Expr offset = part * piece;
    kernel.when(piece == count ? Expr(1) : feature + offset < width, [&] { move(offset, piece); });
  });
}

void Matrix::read(KernelBuilder &kernel, Expr to, Expr row, Expr feature, int count) const {
  forEachPiece(kernel, width, feature, count, [&](Expr offset, int piece) {
    Expr from = at(row, feature + offset);
    kernel.copy(to + offset, from, piece, piece);
  });
}

void Matrix::write(KernelBuilder &kernel, Expr row, Expr feature, Expr from, int count) const {
  forEachPiece(kernel, width, feature, count, [&](Expr offset, int piece) {
    Expr to = at(row, feature + offset);
    kernel.copy(to, from + offset, piece, piece);
  });
}

void addCompensated(KernelBuilder &kernel, Expr sums, Expr errors, Expr i, Expr value) {
  Expr addend = kernel.let("addend", value - errors[i]);
  Expr sum = kernel.let("sum", sums[i] + addend);
  Expr error = sum - sums[i] - addend;
  errors.store(i, select(kernel.call<math::IsFiniteOp>(sum), error, 0));
  sums.store(i, sum);
}

Expr hasNonFinite(KernelBuilder &kernel, Expr values, int count) {
  Expr total = values[0];
  for (int i = 1; i < count; ++i)
    total = total + values[i];
  return kernel.call<math::IsFiniteOp>(total) ^ 1;
}

void loopUntilAllNaN(KernelBuilder &kernel, StringRef name, Expr begin, Expr end, int step,
                     Expr sums, int count, KernelBuilder::LoopBody body) {
  // Counting down can't overflow, however close to 2^31 the end is.
  Expr length = end - begin;
  Expr left = kernel.variable(
      "left", length.constant() ? kernel.integer(static_cast<int>(*length.constant())) : length);
  kernel.loopWhile([&] { return 0 < left[0]; },
                   [&] {
                     body(kernel.let(name, end - left[0]));
                     Expr isOpen = kernel.variable("is_open", kernel.condition(0));
                     kernel.unrolled("i", count, [&](Expr i) {
                       Expr sum = sums[i];
                       Expr isNumber =
                           kernel.call<arith::CmpFOp>(arith::CmpFPredicate::ORD, sum, sum);
                       isOpen.store(0, isOpen[0] | isNumber);
                     });
                     Expr rest = left[0] - step;
                     left.store(0, select(isOpen[0], rest, 0));
                   });
}

Chunk::Chunk(KernelBuilder &kernel, Value rows, int64_t width, int count) : rows(rows) {
  int64_t chunks = llvm::divideCeilSigned(width, count);
  threadsPerRow = static_cast<int>(std::min<int64_t>(chunks, kChunkThreads));
  rowsPerBlock = kChunkThreads / threadsPerRow;
  slabs = llvm::divideCeilSigned(chunks, threadsPerRow);

  Expr rowCount = kernel.parameter("row_count", rows);
  thread = kernel.let("thread", kernel.call<kernel::ThreadIndexOp>());
  Expr firstRow = kernel.call<kernel::BlockIndexOp>() * rowsPerBlock;
  row = kernel.let("row", firstRow + thread / threadsPerRow);
  Expr firstChunk = slabs > 1 ? kernel.call<kernel::SlabIndexOp>() * threadsPerRow : 0;
  feature = kernel.let("feature", (firstChunk + thread % threadsPerRow) * count);
  isActive = row < rowCount;
  if (rowsPerBlock * threadsPerRow < kChunkThreads)
    isInBlock = thread < Expr(rowsPerBlock) * threadsPerRow;
  isActive = both(isActive, isInBlock);
  if (chunks % threadsPerRow != 0)
    isActive = both(isActive, feature < width);
}

void forEachChunk(KernelBuilder &kernel, Value rows, int64_t width, int count,
                  function_ref<void(Expr, Expr)> body) {
  Chunk chunk(kernel, rows, width, count);
  kernel.when(chunk.isActive, [&] { body(chunk.row, chunk.feature); });
  chunk.launch(kernel);
}

} // namespace gnn
