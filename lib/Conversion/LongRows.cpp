#include "lib/Conversion/LongRows.h"

using namespace mlir;

namespace gnn {

/// Shorter rows are done sooner side by side, each by its own threads.
constexpr int kFewestEdges = 256;

LongRows::LongRows(KernelBuilder &kernel, Epilogue &epilogue, const Chunk &chunk, int count)
    : kernel(kernel), epilogue(epilogue), recompute(*epilogue.getRecompute()), chunk(chunk),
      count(count), ownSlot(kernel.let("own_slot", chunk.thread / chunk.threadsPerRow)),
      isDeferred(kernel.variable("is_deferred", kernel.condition(0))),
      hasRows(kernel.shared("has_long_rows", kernel.i32(), 1)),
      rows(kernel.shared("long_rows", kernel.i32(), chunk.rowsPerBlock)),
      parts(kernel.shared("shares", kernel.f32(), kChunkThreads * recompute.partSize(count))) {
  kernel.when(isZero(chunk.thread), [&] { hasRows.store(0, 0); });
  kernel.when(chunk.thread < chunk.rowsPerBlock, [&] { rows.store(chunk.thread, -1); });
  kernel.create<kernel::SyncBlockOp>();
}

Expr LongRows::defer(Expr row, Expr sums) {
  kernel.when(hasNonFinite(kernel, sums, count), [&] {
    auto [begin, end] = recompute.edgesOf(row);
    kernel.when(end - begin >= kFewestEdges, [&] {
      isDeferred.store(0, 1);
      hasRows.store(0, 1);
      rows.store(ownSlot, row);
    });
  });
  return isDeferred[0];
}

void LongRows::finish() {
  kernel.create<kernel::SyncBlockOp>();
  kernel.comment("The whole block adds up a long row again if its sums weren't finite.");
  kernel.when(isNonZero(hasRows[0]), [&] {
    kernel.loop("slot", 0, chunk.rowsPerBlock, 1, /*unroll=*/1, [&](Expr slot) {
      Expr row = kernel.let("long_row", rows[slot]);
      kernel.when(row >= 0, [&] {
        kernel.when(chunk.isInBlock, [&] { addShare(row); });
        kernel.create<kernel::SyncBlockOp>();
        Expr isOwn = isZero(slot ^ ownSlot);
        kernel.when(both(isOwn, isDeferred[0]), [&] { finishRow(row); });
        kernel.create<kernel::SyncBlockOp>();
      });
    });
  });
}

void LongRows::addShare(Expr row) {
  auto [begin, end] = recompute.edgesOf(row);
  Expr length = kernel.let("length", end - begin);
  Expr each = kernel.let("each", (length - 1) / chunk.rowsPerBlock + 1);
  Expr first = kernel.let("share_begin", begin + minimum(each * ownSlot, length));
  Expr last = kernel.let("share_end", first + minimum(each, end - first));
  Expr part = recompute.addEdges(row, {first, last}, chunk.feature, count);
  int size = recompute.partSize(count);
  Expr own = kernel.let("own_part", parts + chunk.thread * size);
  kernel.unrolled("i", size, [&](Expr i) { own.store(i, part[i]); });
}

void LongRows::finishRow(Expr row) {
  int size = recompute.partSize(count);
  Expr first = kernel.let("first_part", parts + chunk.feature / count * size);
  Expr sums = recompute.addParts(first, chunk.rowsPerBlock, chunk.threadsPerRow * size, count);
  RowFactors factors = epilogue.loadFactors(row);
  if (recompute.isSoftmax())
    factors.divisor = kernel.let("total", sums[count]);
  epilogue.finishExact(row, factors, chunk.feature, sums, count);
}

} // namespace gnn
