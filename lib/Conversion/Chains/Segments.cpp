#include "lib/Conversion/Chains/Segments.h"

#include "lib/Conversion/Rows/Chunks.h"
#include "lib/Conversion/Tile/Sums.h"

namespace gnn {

// An edge's target is its destination, or this if that began in an earlier range.
constexpr int kEarlierRow = -1;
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

void Segments::lookUpRows() const {
  Expr offsets = csrArray(walk.ranges.order, "offsets");
  for (Expr i : unrolled("i", bounds.size))
    bounds.part(i, 1).fetchAhead(offsets + walk.segmentAt(i / 2) + i % 2);
}

void Segments::findEnds() const {
  ends.set(integer(0));
  for (Expr half : unrolled("half", 2)) {
    Expr begin = let("begin", bounds[half * 2]), end = let("end", bounds[half * 2 + 1]);
    Expr edge = let("edge", half * 8 + walk.lane / kRowLanes);
    // A tile's last rows may be the next type's edges.
    Expr isLast = (walk.tiles ? walk.exists(half) : 1) && walk.positionOf(half) + 1 == end;
    ends.set(*ends | select(isLast, Expr(1 << 15) >> (15 - edge), 0));
    when(walk.laneInRow == 0, [&] {
      targets.store(edge, select(begin < walk.firstRow, kEarlierRow, walk.segmentAt(half)));
      degrees.store(edge, end - begin);
    });
  }
  ends.set(acrossLanes(*ends, kWarpSize, std::bit_or(), kRowLanes));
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
      partials(KernelBuilder::current().program.allocate(walk.ranges.most,
                                                         int64_t{2} * layout.padded * fields)),
      open(OwnArrays::forSums("open_row", 2 * fields, layout.spans(), sweep, walk,
                              spareSharedBytes)) {
  for (Expr span : unrolled("span", layout.spans()))
    open.store(span, emptyState("empty"));
}

Array SegmentReduction::emptyState(StringRef name) const {
  return floats(name, 2 * fields).fill([&](Expr i) {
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
            Expr peak = field(i, kPeak), total = field(i, kTotal);
            Expr logSum = let("log_sum", logSumOf(peak, total));
            return statistic.getResultNumber() == 1 ? logSum : correctionOf(logSum, peak, total);
          })
          .write({"statistics", statistic}, place);
}

Expr SegmentReduction::partialAt(Expr range, bool goesOn, Expr feature) const {
  return Matrix("partials", partials).at(range, (feature + goesOn * layout.padded) * fields);
}

void SegmentReduction::foldSegments() const {
  if (fields > 1)
    return;
  // These conditions become predicates. A branch for each edge would take several times as long.
  auto own = [&](Expr edge) { return segments.stagedRow(0, edge) + walk.lane * 2; };
  Array pairs = floats("pairs", kBand * 2);
  for (Expr edge : unrolled("edge", kBand))
    pairs.part(edge, 2).load(own(edge));
  for (Expr edge : unrolled("edge", kBand - 1)) {
    Array pair = pairs.part(edge, 2);
    when(
        hasBit(*segments.ends, edge), [&] { pair.storeTo(own(edge)); },
        [&] { merge(pairs.part(edge + 1, 2), pair); });
  }
  pairs.part(kBand - 1, 2).storeTo(own(kBand - 1));
}

Array SegmentReduction::stateOf(Expr first, Expr last) const {
  auto read = [&](int part, Expr edge) {
    return floats("pair", 2).load(segments.stagedRow(part, edge) + walk.lane * 2);
  };
  if (fields == 1)
    return read(0, last);
  Array state = emptyState("own");
  for (Expr edge : Loop("edge", first, last + 1)) {
    Array messages = read(0, edge), scores = read(1, edge);
    merge(state, floats("single", state.size).fill([&](Expr i) {
      Expr field = i % fields;
      return select(field == kTotal, number(1),
                    select(field == kPeak, scores[i / fields], messages[i / fields]));
    }));
  }
  return state;
}

void SegmentReduction::add(Expr span) const {
  comment("Each lane reduces two features of all 16 messages.");
  syncWarp();
  when(isWithin(walk.lane, layout.span() / 2, kWarpSize), [&] {
    foldSegments();
    // A turn's own state joins that of the earlier turns last, which keeps a long sum accurate.
    Array state = floats("state", 2 * fields).fill(open.load(span));
    Expr ends = variable("ends_left", *segments.ends), first = variable("first", integer(0));
    auto finishRow = [&] {
      Expr last = let("last", emit<mlir::math::CountTrailingZerosOp>(*ends));
      merge(state, stateOf(*first, last));
      RunPlace place{let("target", segments.targets[last]), walk.lane * 2, span * layout.span(),
                     layout.padded};
      when(
          place.row != kEarlierRow, [&] { storeRow(state, place, segments.degrees[last]); },
          [&] { state.storeTo(partialAt(walk.range, /*goesOn=*/false, place.feature())); });
      state.fill(emptyState("empty"));
      first.set(last + 1);
      ends.set(*ends & (*ends - 1));
    };
    loopWhile([&] { return *ends != 0; }, finishRow);
    when(*first < kBand, [&] { merge(state, stateOf(*first, kBand - 1)); });
    open.store(span, state);
  });
  syncWarp();
}

void SegmentReduction::finishTurn() const {
  when(walk.endsRange && isWithin(walk.lane, layout.span() / 2, kWarpSize), [&] {
    for (Expr span : unrolled("span", layout.spans())) {
      when(walk.leavesPartial, [&] {
        open.load(span).storeTo(
            partialAt(walk.range, /*goesOn=*/true, span * layout.span() + walk.lane * 2));
      });
      open.store(span, emptyState("empty"));
    }
  });
}

void SegmentReduction::join(ProgramBuilder &program) const {
  constexpr int kCount = 8;
  KernelBuilder kernel(program, "join_ranges", kChunkThreads,
                       "Finishes the rows that have no edge, or edges in several ranges.");
  Expr offsets = csrArray(walk.ranges.order, "offsets");
  forEachChunk(program.rowsOf(result), layout.width, kCount, [&](Expr row, Expr feature) {
    Expr begin = let("begin", offsets[row]), end = let("end", offsets[row + 1]);
    RunPlace place{row, feature, 0, static_cast<int>(llvm::alignTo(layout.width, kCount))};
    auto storeEmpty = [&] {
      auto zero = [&](Expr i) { return select(i % fields == kTotal, number(1), number(0)); };
      storeRow(floats("nothing", kCount * fields).fill(zero), place, integer(1));
    };
    auto joinRanges = [&] {
      std::pair<Expr, Expr> ranges = walk.findRanges(begin, end - 1);
      Expr first = let("first", ranges.first), last = let("last", ranges.second);
      when(first < last, [&] {
        auto read = [&](Expr range, bool goesOn) {
          return floats("state", kCount * fields).load(partialAt(range, goesOn, feature));
        };
        Array total = read(last, /*goesOn=*/false);
        for (Expr range : Loop("range", first, last, 1, /*unroll=*/4))
          merge(total, read(range, /*goesOn=*/true));
        storeRow(total, place, end - begin);
      });
    };
    Expr mayBeCut = walk.tiles ? begin < end - 1 : begin / kBand < (end - 1) / kBand;
    when(begin == end, storeEmpty, [&] { when(mayBeCut, joinRanges); });
  });
}

} // namespace gnn
