// The kernel that finishes split rows.

#include "lib/Conversion/LongRows.h"
#include "lib/Conversion/Softmax.h"

using namespace mlir;

namespace gnn {
namespace {

/// One thread's run of `count` features in a split row.
class SplitRow {
public:
  SplitRow(KernelBuilder &kernel, const Reduction &reduction, Epilogue &epilogue, Expr record,
           Expr feature, int count)
      : kernel(kernel), reduction(reduction), epilogue(epilogue), feature(feature), count(count),
        target(kernel.let("target", record[0])), first(kernel.let("first", record[1])),
        parts(kernel.let("parts", record[2])), stride(kernel.let("stride", record[3])) {}

  void join(std::optional<LongRows> &longRows) {
    kernel.when(target >= 0, [&] {
      RowFactors factors = epilogue.loadFactors(target);
      // A softmax's total comes last.
      int size = count + (reduction.reducer == Reducer::Softmax);
      sums = kernel.array("sums", kernel.f32(), size, /*zeroed=*/true);
      if (reduction.reducer == Reducer::Max || reduction.reducer == Reducer::Min) {
        keepExtremes();
      } else {
        errors = kernel.array("errors", kernel.f32(), size, /*zeroed=*/true);
        if (reduction.reducer == Reducer::Softmax)
          factors.divisor = addSoftmax();
        else
          forEachPart([&](Expr partial) { addPartial(partial, {}); });
      }
      kernel.when(longRows ? longRows->defer(target, sums) ^ 1 : 1,
                  [&] { epilogue.finish(target, factors, feature, sums, count); });
    });
  }

private:
  void forEachPart(KernelBuilder::LoopBody body) {
    kernel.loop("part", 0, parts, 1, /*unroll=*/8, [&](Expr part) { body(first + part * stride); });
  }

  Expr read(Expr partial) {
    Expr addends = kernel.array("addends", kernel.f32(), count);
    epilogue.getPartials().read(kernel, addends, partial, feature, count);
    return addends;
  }

  void addPartial(Expr partial, Expr share) {
    Expr addends = read(partial);
    kernel.unrolled("i", count, [&](Expr i) {
      addCompensated(kernel, sums, errors, i, share.isSet() ? addends[i] * share : addends[i]);
    });
  }

  void keepExtremes() {
    kernel.unrolled("i", count,
                    [&](Expr i) { sums.store(i, identityOf(kernel, reduction.reducer)); });
    forEachPart([&](Expr partial) {
      Expr values = read(partial);
      kernel.unrolled("i", count,
                      [&](Expr i) { accumulate(reduction.reducer, sums, i, values[i]); });
    });
  }

  /// Finds the peak first, so that each part is scaled only once. Returns the total.
  Expr addSoftmax() {
    int64_t headWidth = widthOf(reduction.result) / widthOf(reduction.statistics);
    Expr head = kernel.let("head", feature / headWidth);
    auto pairOf = [&](Expr partial) {
      return epilogue.getPartialStatistics().at(partial, head * 2);
    };
    Expr peak = kernel.variable("peak", identityOf(kernel, Reducer::Softmax));
    forEachPart([&](Expr partial) {
      Expr theirs = pairOf(partial)[0];
      peak.store(0, higherPeak(peak[0], theirs));
    });
    forEachPart([&](Expr partial) {
      Expr pair = kernel.let("pair", pairOf(partial));
      Expr theirs = pair[0];
      Expr share = kernel.let("share", exponential(kernel, theirs - peak[0]));
      addPartial(partial, share);
      addCompensated(kernel, sums, errors, count, pair[1] * share);
    });
    if (isa<TilesType>(reduction.graph.getType())) {
      kernel.comment("A split window may hold a row with no edges.");
      Expr offsets = kernel.planArray(kernel.getProgram().plan(reduction.graph, "csr"), "offsets");
      Expr end = offsets[target + 1];
      kernel.when(isZero(end - offsets[target]), [&] {
        kernel.unrolled("i", count, [&](Expr i) { sums.store(i, 0); });
        sums.store(count, 1);
        peak.store(0, 0);
      });
    }
    Expr total = kernel.let("total", sums[count]);
    kernel.when(isZero(feature % headWidth),
                [&] { epilogue.finishStatistics(target, head, peak[0], total); });
    return total;
  }

  KernelBuilder &kernel;
  const Reduction &reduction;
  Epilogue &epilogue;
  Expr feature;
  int count;
  Expr target;
  Expr first;
  Expr parts;
  Expr stride;
  Expr sums;
  Expr errors;
};

} // namespace

void joinPartials(ProgramBuilder &program, const Reduction &reduction) {
  int64_t width = widthOf(reduction.result);
  int count = alignmentOf(width / (reduction.statistics ? widthOf(reduction.statistics) : 1), 4);
  KernelBuilder kernel(program, "join", kChunkThreads,
                       "Adds each split row's partial sums, in a fixed order.");
  Matrix splitRows{kernel.planArray(reduction.plan, "split_rows"), 4};
  Epilogue epilogue(kernel, reduction);
  FusedOps &fused = epilogue.getFusedOps();
  Chunk chunk(kernel, program.count(reduction.plan, "split_rows"), width, count);
  if (fused.hasProducts()) {
    Expr row = kernel.variable("slot_row", kernel.integer(-1));
    kernel.when(chunk.isActive, [&] { row.store(0, splitRows.at(chunk.row, 0)[0]); });
    Expr slot = chunk.row % chunk.rowsPerBlock;
    Expr isOwner = isZero(chunk.feature);
    fused.takeSlot(chunk.rowsPerBlock, slot, both(isOwner, chunk.isInBlock), row[0]);
  }
  std::optional<LongRows> longRows;
  if (reduction.tiled && chunk.rowsPerBlock > 1)
    longRows.emplace(kernel, epilogue, chunk, count);
  kernel.when(chunk.isActive, [&] {
    Expr record = kernel.array("split", kernel.i32(), 4);
    splitRows.read(kernel, record, chunk.row, 0, 4);
    SplitRow(kernel, reduction, epilogue, record, chunk.feature, count).join(longRows);
  });
  if (longRows)
    longRows->finish();
  fused.multiply(chunk.thread);
  chunk.launch(kernel);
}

} // namespace gnn
