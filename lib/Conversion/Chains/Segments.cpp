#include "lib/Conversion/Chains/Segments.h"

#include "lib/Conversion/Rows/Chunks.h"
#include "lib/Conversion/Tile/Sums.h"

namespace gnn {

// An edge's target is the row that it completes, or one of these.
constexpr int kNoEnd = -1, kEndOfEarlierRow = -2;
// A softmax's fields, after the weighted sum. The last only aligns them.
constexpr int kTotal = 1, kPeak = 2, kSoftmaxFields = 4;

Segments::Segments(const Walk &walk) : walk(walk) {
  auto forEachEdge = [&](StringRef name, Type element, int size) {
    Expr all = sharedArray(name, element, walk.plan.schedule.getWarps() * kBand * size);
    return let(("own_" + name).str(), all + walk.warp * (kBand * size));
  };
  staged = forEachEdge("messages", f32(), walk.plan.stagedParts() * walk.plan.stagingStride());
  targets = forEachEdge("targets", i32(), 1);
  degrees = forEachEdge("degrees", i32(), 1);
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
      degrees.store(edge, end - begin);
    });
  }
}

Expr Segments::stagedRow(int part, Expr edge) const {
  return staged + (edge + part * kBand) * walk.plan.stagingStride();
}

void Segments::stage(int part, const RowLayout &layout, Expr run, Expr half,
                     Elements values) const {
  Expr own = stagedRow(part, walk.lane / kRowLanes) + walk.featureOf(layout, 0);
  floats("staging", layout.run)
      .fill(values)
      .storeTo(own + (half * (8 * walk.plan.stagingStride()) + run * layout.stride()));
}

SegmentReduction::SegmentReduction(const Segments &segments, const Sweep &sweep, Value result,
                                   int &spareSharedBytes)
    : segments(segments), walk(segments.walk), result(result),
      reducer(result.getDefiningOp<AggregateOp>().getReducerOf(
          cast<mlir::OpResult>(result).getResultNumber())),
      fields(reducer == Reducer::Softmax ? kSoftmaxFields : 1), layout(walk.plan.layoutOf(result)),
      partials(KernelBuilder::current().program.allocate(walk.ranges.count,
                                                         int64_t{2} * layout.padded * fields)),
      open(OwnArrays::forSums("open_row", 2 * fields, layout.spans(), sweep, walk,
                              spareSharedBytes)) {
  for (Expr span : unrolled("span", layout.spans()))
    open.store(span, emptyState("empty", 2));
}

Array SegmentReduction::emptyState(StringRef name, int features) const {
  return floats(name, features * fields).fill([&](Expr i) {
    return select(fields > 1 ? i % fields == kPeak : 1, identityOf(reducer), number(0));
  });
}

void SegmentReduction::merge(Array state, Array other) const {
  for (Expr i : unrolled("i", state.size / fields)) {
    Array own = state.part(i, fields), added = other.part(i, fields);
    if (reducer == Reducer::Softmax)
      mergeSoftmax(own + kPeak, Array(own, kPeak), added[kPeak], added);
    else
      accumulate(reducer, own, 0, added[0]);
  }
}

void SegmentReduction::storeRow(Array state, const RunPlace &place, Expr degree) const {
  int count = state.size / fields;
  auto field = [&](Expr i, int which) { return state[i * fields + which]; };
  Run("row", getElementTypeOrSelf(result), count)
      .fill([&](Expr i) {
        if (reducer == Reducer::Softmax)
          return field(i, 0) / field(i, kTotal);
        return reducer == Reducer::Mean ? field(i, 0) / toFloat(degree) : field(i, 0);
      })
      .write({"out", result}, place);
  if (reducer != Reducer::Softmax)
    return;
  // With one head, every feature has the same statistics, and only the first is stored.
  for (mlir::OpResult statistic : result.getDefiningOp()->getResults().drop_front())
    if (!statistic.use_empty())
      Run("statistics", getElementTypeOrSelf(statistic), count)
          .fill([&](Expr i) {
            Expr logSum =
                let("log_sum", field(i, kPeak) + emit<mlir::math::LogOp>(field(i, kTotal)));
            return statistic.getResultNumber() == 1
                       ? logSum
                       : emit<mlir::math::ExpOp>(logSum - field(i, kPeak)) / field(i, kTotal);
          })
          .write({"statistics", statistic}, place);
}

Expr SegmentReduction::partialAt(Expr range, bool goesOn, Expr feature) const {
  return Matrix("partials", partials).at(range, (feature + goesOn * layout.padded) * fields);
}

void SegmentReduction::add(Expr span) const {
  comment("Each lane reduces two features of all 16 messages.");
  syncWarp();
  when(isWithin(walk.lane, layout.span() / 2, kWarpSize), [&] {
    Array edges = zeros("edges", kBand * 2 * fields);
    for (Expr edge : unrolled("edge", kBand)) {
      Array state = edges.part(edge, 2 * fields);
      for (int part = 0; part <= (reducer == Reducer::Softmax); ++part) {
        Array pair = floats("pair", 2).load(segments.stagedRow(part, edge) + walk.lane * 2);
        for (Expr i : unrolled("i", 2)) {
          state.store(i * fields + part * kPeak, pair[i]);
          when(part, [&] { state.store(i * fields + kTotal, number(1)); });
        }
      }
    }
    Array targets = words("row_ends", kBand).load(segments.targets);
    // A turn's own state joins that of the earlier turns last, which keeps a long sum accurate.
    Array earlier = floats("earlier", 2 * fields).fill(open.load(span)), own = emptyState("own", 2);
    for (Expr edge : unrolled("edge", kBand)) {
      merge(own, edges.part(edge, 2 * fields));
      when(targets[edge] != kNoEnd, [&] {
        merge(own, earlier);
        RunPlace place{targets[edge], walk.lane * 2, span * layout.span(), layout.padded};
        when(
            place.row >= 0, [&] { storeRow(own, place, segments.degrees[edge]); },
            [&] { own.storeTo(partialAt(walk.range, /*goesOn=*/false, place.feature())); });
        own.fill(emptyState("empty", 2));
        earlier.fill(own);
      });
    }
    merge(own, earlier);
    open.store(span, own);
  });
  syncWarp();
}

void SegmentReduction::storeOpenRow() const {
  when(walk.hasRange && isWithin(walk.lane, layout.span() / 2, kWarpSize), [&] {
    for (Expr span : unrolled("span", layout.spans()))
      open.load(span).storeTo(
          partialAt(walk.range, /*goesOn=*/true, span * layout.span() + walk.lane * 2));
  });
}

void SegmentReduction::join(ProgramBuilder &program) const {
  constexpr int kCount = 8;
  KernelBuilder kernel(program, "join_ranges", kChunkThreads,
                       "Finishes the rows that have no edge, or edges in several ranges.");
  Expr offsets = csrArray(walk.plan.sweeps.graph, "offsets");
  forEachChunk(program.rowsOf(result), layout.width, kCount, [&](Expr row, Expr feature) {
    Expr begin = let("begin", offsets[row]), end = let("end", offsets[row + 1]);
    RunPlace place{row, feature, 0, static_cast<int>(llvm::alignTo(layout.width, kCount))};
    auto storeEmpty = [&] {
      auto zero = [&](Expr i) { return select(i % fields == kTotal, number(1), number(0)); };
      storeRow(floats("nothing", kCount * fields).fill(zero), place, integer(1));
    };
    when(begin == end, storeEmpty, [&] {
      Expr length = let("range_length", walk.ranges.countTurns() * kBand);
      Expr first = let("first", begin / length), last = let("last", (end - 1) / length);
      when(first < last, [&] {
        auto read = [&](Expr range, bool goesOn) {
          return floats("state", kCount * fields).load(partialAt(range, goesOn, feature));
        };
        Array total = read(last, /*goesOn=*/false);
        for (Expr range : Loop("range", first, last))
          merge(total, read(range, /*goesOn=*/true));
        storeRow(total, place, end - begin);
      });
    });
  });
}

} // namespace gnn
