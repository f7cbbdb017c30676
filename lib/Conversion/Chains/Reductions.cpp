#include "lib/Conversion/Chains/Reductions.h"

#include "lib/Conversion/Rows/Chunks.h"
#include "lib/Conversion/Tile/Sums.h"

namespace gnn {

// An edge's target is the row that it completes, or one of these.
constexpr int kNoEnd = -1, kEndOfEarlierRow = -2;

ColumnSums::ColumnSums(const Walk &walk, const Sweep &sweep, Value result, int &spareSharedBytes)
    : walk(walk), result(result), layout(walk.plan.layoutOf(result)),
      sums(OwnArrays::forSums("column_sums", 1, layout.runs(), sweep, walk, spareSharedBytes)) {
  sums.setAll(number(0));
}

void ColumnSums::add(Expr run, Array values) const {
  // At each step a lane keeps half of its sums, and gets the other lane's values for those.
  for (int mask = kRowLanes; mask < kWarpSize; mask *= 2) {
    int count = std::max(values.size / 2, 1), upper = values.size / 2;
    Expr isUpper = (walk.lane & mask) != 0;
    values = floats("halved", count).fill([&](Expr i) {
      return select(isUpper, values[upper + i], values[i]) +
             shuffleXor(select(isUpper, values[i], values[upper + i]), mask);
    });
  }
  values.add(0, sums.load(run)[0]);
  sums.store(run, values);
}

PartialSum ColumnSums::store() const {
  Buffer buffer = KernelBuilder::current().program.allocate(walk.ranges.count, layout.width);
  Matrix partials("partials", buffer);
  Expr offset = 0;
  for (int mask = kRowLanes, count = layout.run / 2; count > 0; mask *= 2, count /= 2)
    offset = offset + walk.lane / mask % 2 * count;
  for (Expr run : unrolled("run", layout.runs())) {
    Expr feature = let("feature", walk.featureOf(layout, run) + offset);
    when(walk.hasRange && walk.lane < layout.stride() && feature < layout.width,
         [&] { partials.at(walk.range, feature).set(sums.load(run)[0]); });
  }
  return {buffer, walk.ranges.count, result};
}

Segments::Segments(const Walk &walk) : walk(walk) {
  auto forEachEdge = [&](StringRef name, Type element, int size) {
    Expr all = sharedArray(name, element, walk.plan.schedule.getWarps() * kBand * size);
    return let(("own_" + name).str(), all + walk.warp * (kBand * size));
  };
  staged = forEachEdge("messages", f32(), walk.plan.stagingStride());
  targets = forEachEdge("targets", i32(), 1);
  factors = forEachEdge("factors", f32(), 1);
}

void Segments::findEnds() const {
  Expr offsets = csrArray(walk.plan.sweeps.graph, "offsets");
  for (Expr half : unrolled("half", 2)) {
    Expr row = walk.rowAt(Endpoint::Destination, half);
    Expr begin = let("begin", offsets[row]), end = let("end", offsets[row + 1]);
    Expr target = select(begin < walk.firstRow, kEndOfEarlierRow, row);
    when(walk.laneInRow == 0, [&] {
      Expr edge = half * 8 + walk.lane / kRowLanes;
      targets.store(edge, select(walk.positionOf(half) + 1 == end, target, kNoEnd));
      factors.store(edge, number(1) / toFloat(end - begin));
    });
  }
}

void Segments::stage(const RowLayout &layout, Expr run, Expr half, Elements messages) const {
  int stride = walk.plan.stagingStride();
  Expr own = staged + (walk.lane / kRowLanes * stride + walk.featureOf(layout, 0));
  floats("run_messages", layout.run).fill(messages).storeTo(own + (half * (8 * stride) + run * layout.stride()));
}

RowReduction::RowReduction(const Segments &segments, const Sweep &sweep, Value result,
 int &spareSharedBytes)
    : segments(segments), walk(segments.walk), result(result),
      reducer(result.getDefiningOp<AggregateOp>().getReducerOf(
          cast<mlir::OpResult>(result).getResultNumber())),
      layout(walk.plan.layoutOf(result)),
      partials(KernelBuilder::current().program.allocate(walk.ranges.count,
                                                         int64_t{2} * layout.padded)),
      open(OwnArrays::forSums("open_row", 2, layout.padded / layout.span(), sweep, walk, spareSharedBytes)) {
  open.setAll(identityOf(reducer));
}

void RowReduction::add(Expr span) const {
  int stride = walk.plan.stagingStride();
  comment("Each lane reduces two features of all 16 messages.");
  syncWarp();
  when(isWithin(walk.lane, layout.span() / 2, kWarpSize), [&] {
    Expr feature = let("feature", span * layout.span() + walk.lane * 2);
    Array edges = floats("edges", 2 * kBand);
    for (Expr edge : unrolled("edge", kBand))
      edges.part(edge, 2).load(segments.staged + walk.lane * 2 + edge * stride);
    Array targets = words("row_ends", kBand).load(segments.targets);
    // A turn's own sum joins the earlier turns' last, which keeps a long row accurate.
    Array earlier = floats("earlier", 2).fill(open.load(span));
    Array own = floats("own", 2).setAll(identityOf(reducer));
    auto joinEarlier = [&] {
      for (Expr i : unrolled("i", 2))
        accumulate(reducer, own, i, earlier[i]);
    };
    for (Expr edge : unrolled("edge", kBand)) {
      for (Expr i : unrolled("i", 2))
        accumulate(reducer, own, i, edges[edge * 2 + i]);
      when(targets[edge] != kNoEnd, [&] {
        joinEarlier();
        auto storeRow = [&] {
          Expr factor = reducer == Reducer::Mean ? segments.factors[edge] : Expr();
          Run("row", getElementTypeOrSelf(result), 2)
              .fill([&](Expr i) { return times(own[i], factor); })
              .write({"out", result}, {targets[edge], walk.lane * 2, span * layout.span(), layout.padded});
        };
        when(targets[edge] >= 0, storeRow,
             [&] { own.storeTo(Matrix("partials", partials).at(walk.range, feature)); });
        for (Array sums : {own, earlier})
          sums.setAll(identityOf(reducer));
      });
    }
    joinEarlier();
    open.store(span, own);
  });
  syncWarp();
}

void RowReduction::storeOpenRow() const {
  when(walk.hasRange && isWithin(walk.lane, layout.span() / 2, kWarpSize), [&] {
    for (Expr span : unrolled("span", layout.padded / layout.span()))
      open.load(span).storeTo(Matrix("partials", partials)
                                  .at(walk.range, layout.padded + span * layout.span() + walk.lane * 2));
  });
}

void RowReduction::join(ProgramBuilder &program) const {
  KernelBuilder kernel(program, "join_ranges", kChunkThreads,
                       "Finishes the rows that have no edge, or edges in several ranges.");
  Matrix parts("partials", partials), out("out", result);
  Expr offsets = csrArray(walk.plan.sweeps.graph, "offsets");
  int count = alignmentOf(out.width, elementsPerAccess(result));
  forEachChunk(program.rowsOf(result), out.width, count, [&](Expr row, Expr feature) {
    Expr begin = let("begin", offsets[row]), end = let("end", offsets[row + 1]);
    auto clear = [&] { out.write(row, feature, count, [](Expr) { return number(0); }); };
    when(begin == end, clear, [&] {
      Expr length = let("range_length", walk.ranges.countTurns() * kBand);
      Expr first = let("first", begin / length), last = let("last", (end - 1) / length);
      when(first < last, [&] {
        Array total = parts.read(last, feature, count);
        for (Expr range : Loop("range", first, last, 1, /*unroll=*/4)) {
          Array part = parts.read(range, layout.padded + feature, count);
          for (Expr i : unrolled("i", count))
            accumulate(reducer, total, i, part[i]);
        }
        Expr factor = reducer == Reducer::Mean ? number(1) / toFloat(end - begin) : Expr();
        out.write(row, feature, count, [&](Expr i) { return times(total[i], factor); });
      });
    });
  });
}

} // namespace gnn
