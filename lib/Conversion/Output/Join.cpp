// The kernel that finishes the rows that several blocks share.

#include "lib/Conversion/Output/Epilogue.h"
#include "lib/Conversion/Rows/Chunks.h"

namespace gnn {
namespace {

/// Redoes a long row's non-finite sums with the whole block, so that no thread walks a hub's edges
/// alone. The threads of each of the block's rows take a share of the edges.
struct LongRows {
  /// Comes first in the kernel, outside any branch.
  void start() const {
    when(thread == 0, [&] { hasRows.set(0); });
    when(thread < chunk.rowsPerBlock, [&] { rows.store(thread, -1); });
    syncBlock();
  }

  /// Leaves this thread's sums to `finish` if they need it. Returns whether it has.
  Expr defer(Expr row, Array sums) const {
    // Shorter rows are done sooner side by side, each by its own threads.
    constexpr int kFewestEdges = 256;
    when(hasNonFinite(sums), [&] {
      auto [begin, end] = redo.edgesOf(row);
      when(end - begin >= kFewestEdges, [&] {
        isDeferred.set(1);
        hasRows.set(1);
        rows.store(ownSlot, row);
      });
    });
    return *isDeferred;
  }

  /// Comes last, outside any branch.
  void finish() const {
    syncBlock();
    comment("The whole block adds up a long row again if its sums weren't finite.");
    when(*hasRows != 0, [&] {
      for (Expr slot : Loop("slot", 0, chunk.rowsPerBlock)) {
        Expr row = let("long_row", rows[slot]);
        when(row >= 0, [&] {
          when(chunk.isInBlock, [&] { addShare(row); });
          syncBlock();
          when(slot == ownSlot && *isDeferred, [&] { finishRow(row); });
          syncBlock();
        });
      }
    });
  }

  void addShare(Expr row) const {
    auto [begin, end] = redo.edgesOf(row);
    Expr length = let("length", end - begin);
    Expr each = let("each", (length - 1) / chunk.rowsPerBlock + 1);
    Expr first = let("share_begin", begin + minimum(each * ownSlot, length));
    Expr last = let("share_end", first + minimum(each, end - first));
    Array part = redo.addEdges(row, {first, last}, chunk.feature, chunk.count);
    Array(let("own_part", parts + thread * size), size).fill(part);
  }

  void finishRow(Expr row) const {
    Expr first = let("first_part", parts + chunk.feature / chunk.count * size);
    Array sums = redo.addParts(first, chunk.rowsPerBlock, chunk.threadsPerRow * size, chunk.count);
    RowFactors factors = epilogue.loadFactors(row);
    if (size > chunk.count)
      factors.divisor = let("total", sums[chunk.count]);
    epilogue.finish(row, factors, chunk.feature, sums.part(0, chunk.count), /*areExact=*/true);
  }

  Epilogue &epilogue;
  const Chunk &chunk;
  const Redo &redo = *epilogue.redo;
  int size = redo.partSize(chunk.count);
  /// The slot is which of the block's rows is this thread's.
  Expr thread = threadIndex(), ownSlot = let("own_slot", thread / chunk.threadsPerRow);
  Expr isDeferred = variable("is_deferred", boolean(0));
  Expr hasRows = sharedArray("has_long_rows", i32(), 1);
  Expr rows = sharedArray("long_rows", i32(), chunk.rowsPerBlock);
  Expr parts = sharedArray("shares", f32(), kChunkThreads *size);
};

/// One thread's chunk of a split row.
struct SplitRow {
  /// Returns the sums.
  Array join(const std::optional<LongRows> &longRows) const {
    RowFactors factors = epilogue.loadFactors(target);
    Reducer reducer = reduction.reducer;
    // A softmax's total comes last.
    CompensatedSums all{zeros("sums", chunk.count + (reducer == Reducer::Softmax))};
    Array sums = all.sums.part(0, chunk.count);
    if (reducer == Reducer::Softmax) {
      factors.divisor = addSoftmax(all);
    } else if (isLinear(reducer)) {
      forEachPart([&](Expr partial) { all.addAll(read(partial), chunk.count); });
    } else {
      sums.setAll(identityOf(reducer));
      forEachPart([&](Expr partial) {
        Array values = read(partial);
        for (Expr i : unrolled("i", chunk.count))
          accumulate(reducer, sums, i, values[i]);
      });
    }
    when(longRows ? !longRows->defer(target, sums) : isOwner,
         [&] { epilogue.finish(target, factors, chunk.feature, sums); });
    return sums;
  }

  void forEachPart(function_ref<void(Expr partial)> body) const {
    for (Expr part : Loop("part", 0, parts, 1, /*unroll=*/8))
      body(first + part * stride);
  }

  Array read(Expr partial) const {
    return epilogue.partials.read(partial, chunk.feature, chunk.count);
  }

  /// Finds the peak first, so that each part is scaled only once. Returns the total.
  Expr addSoftmax(const CompensatedSums &all) const {
    int64_t headWidth = widthOf(reduction.result) / reduction.heads();
    Expr head = let("head", chunk.feature / headWidth);
    Expr peak = variable("peak", identityOf(Reducer::Softmax));
    auto pairOf = [&](Expr partial) { return epilogue.partialStatistics.at(partial, head * 2); };
    forEachPart([&](Expr partial) { peak.set(maximum(*peak, *pairOf(partial))); });
    forEachPart([&](Expr partial) {
      Expr pair = let("pair", pairOf(partial)), share = let("share", exponential(*pair - *peak));
      Array addends = read(partial);
      all.addAll([&](Expr i) { return addends[i] * share; }, chunk.count);
      all.add(chunk.count, pair[1] * share);
    });
    if (reduction.isTiled()) {
      comment("A split window may hold a row with no edges.");
      Expr offsets = csrArray(reduction.graph, "offsets");
      when(offsets[target + 1] == offsets[target], [&] {
        all.sums.setAll(0).store(chunk.count, 1);
        peak.set(0);
      });
    }
    Expr total = let("total", all.sums[chunk.count]);
    when(isOwner && chunk.feature % headWidth == 0,
         [&] { epilogue.finishStatistics(target, head, *peak, total); });
    return total;
  }

  const Reduction &reduction;
  Epilogue &epilogue;
  const Chunk &chunk;
  /// Whether this thread is the one that stores the chunk.
  Expr isOwner;
  Array record;
  Expr target = let("target", record[0]), first = let("first", record[1]);
  Expr parts = let("parts", record[2]), stride = let("stride", record[3]);
};

} // namespace

void joinPartials(ProgramBuilder &program, llvm::ArrayRef<Reduction> reductions) {
  const Reduction &first = reductions.front();
  int64_t width = 1;
  for (const Reduction &each : reductions)
    width = std::max(width, widthOf(each.result));
  // A narrower result is added up again by every thread that has features of the same head.
  auto repeatsOf = [&](const Reduction &each) { return width / widthOf(each.result); };
  int count = alignmentOf(width / first.heads(), 4);
  for (const Reduction &each : reductions)
    count = repeatsOf(each) > 1 ? alignmentOf(repeatsOf(each), count) : count;

  KernelBuilder kernel(program, "join", kChunkThreads,
                       "Adds each split row's partial sums, in a fixed order.");
  Matrix splitRows(planArray(first.plan, "split_rows"), 4);
  SmallVector<Epilogue, 1> epilogues(reductions.begin(), reductions.end());
  FusedOps &fused = epilogues.front().fused;
  Chunk chunk(program.count(first.plan, "split_rows"), width, count);
  if (fused.hasProducts()) {
    Expr row = variable("slot_row", integer(-1));
    when(chunk.isActive, [&] { row.set(*splitRows.at(chunk.row)); });
    fused.declareSlots(chunk.rowsPerBlock);
    fused.takeSlot(chunk.row % chunk.rowsPerBlock, chunk.feature == 0 && chunk.isInBlock, *row);
  }
  // The first result's maps may read the others.
  for (auto [reduction, epilogue] : llvm::reverse(llvm::zip(reductions, epilogues))) {
    int64_t repeats = repeatsOf(reduction);
    Chunk own = chunk;
    own.feature = chunk.feature / repeats;
    own.count = repeats > 1 ? 1 : count;
    Array held;
    if (&reduction != &first && fused.reads(reduction.result)) {
      held = zeros("held", own.count);
      fused.held[reduction.result] = [held](Expr i) { return held.size > 1 ? held[i] : held[0]; };
    }
    std::optional<LongRows> longRows;
    if (epilogue.redo && chunk.rowsPerBlock > 1)
      longRows.emplace(LongRows{epilogue, chunk}).start();
    when(chunk.isActive, [&] {
      SplitRow row{reduction, epilogue, own, repeats > 1 ? chunk.feature % repeats == 0 : 1,
                   splitRows.read(chunk.row, 0, 4)};
      when(row.target >= 0, [&] {
        Array sums = row.join(longRows);
        if (held.isSet())
          held.fill(sums);
      });
    });
    if (longRows)
      longRows->finish();
  }
  fused.multiply();
  chunk.launch();
}

} // namespace gnn
