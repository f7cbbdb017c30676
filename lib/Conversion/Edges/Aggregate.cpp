#include "lib/Analysis/Chains/Legality.h"
#include "lib/Analysis/Epilogues.h"
#include "lib/Analysis/Schedules.h"
#include "lib/Conversion/Edges/Gather.h"
#include "lib/Conversion/Lowerings.h"
#include "lib/Conversion/Output/Epilogue.h"

#include "llvm/ADT/SmallVectorExtras.h"

namespace gnn {
namespace {

/// A lane's running results, side by side in one array. A softmax's second is the sum of its
/// exponentials; both are relative to its `peaks`, which are near the highest scores so far. A lane
/// has one peak, or one for each of its features if each has its own score.
struct Accumulator {
  Array sumsOf(unsigned result) const {
    return {sums + starts[result], starts[result + 1] - starts[result]};
  }

  /// The positions of the yielded values, but for a softmax's score.
  SmallVector<unsigned> messages() const {
    return llvm::filter_to_vector(llvm::seq<unsigned>(yielded.size()), [&](unsigned result) {
      return reducer != Reducer::Softmax || result != 1;
    });
  }

  bool isWide(unsigned result) const { return widthOf(results[result]) > place.heads; }

  void start() {
    for (unsigned result : llvm::seq(results.size()))
      starts.push_back(starts.back() + (isWide(result) ? place.sumsPerLane() : 1));
    sums = zeros("sums", starts.back());
    if (isLinear(reducer) && !op.getOtherReducers())
      return;
    // A row's first piece is its longest, and a split row's target is negative.
    Expr isEmptyRow =
        let("is_empty_row", edges.count == 0 && gather.target >= 0 && gather.team >= 2);
    if (reducer != Reducer::Softmax) {
      for (unsigned result : llvm::seq(yielded.size()))
        sumsOf(result).setAll(select(isEmptyRow, 0, identityOf(op.getReducerOf(result))));
      return;
    }
    peaks = floats("peaks", sumsOf(1).size).setAll(select(isEmptyRow, 0, identityOf(reducer)));
    sumsOf(1).setAll(select(isEmptyRow, number(1.0 / edges.dealt), 0));
  }

  void addEdges() {
    int longest =
        std::max(gather.schedule.getPiece(), gather.schedule.getSplit() / gather.groups());
    bool isPlain = longest <= kLongestPlainSum || (isExtreme(reducer) && yielded.size() == 1);
    RunningSums running{sums, isPlain ? Summation::Plain : Summation::CompensatedSubtotals};
    edges.build([&] {
      Array scores = peaks.isSet() ? raisePeaks(running) : Array();
      running.addStep(edges, [&](Expr round, Array total) { addRound(round, scores, total); });
    });
    // So far, each lane has the narrow results of only the edges that it was dealt.
    for (unsigned result : llvm::seq(results.size()))
      for (int mask = 1; mask < edges.dealt && !isWide(result); mask *= 2)
        accumulate(op.getReducerOf(result), sums, starts[result],
                   shuffleXor(*sumsOf(result), mask));
  }

  /// Scores a step's edges. The peak may lag a little behind the highest score, so that the sums
  /// are seldom rescaled.
  Array raisePeaks(const RunningSums &running) {
    constexpr int kMostLag = 4;
    Array scores = floats("scores", edges.rounds() * peaks.size);
    Array highest = floats("highest", peaks.size).fill(peaks);
    for (Expr index : unrolled("round", edges.rounds())) {
      EdgeRound round(edges, gather.formula, index);
      round.own.prepare(yielded[1]);
      Array own =
          scores.part(index, peaks.size).fill([&](Expr i) { return round.own.at(yielded[1], i); });
      when(edges.isValid(round.edge),
           [&] { highest.fill([&](Expr i) { return maximum(highest[i], own[i]); }); });
    }
    auto rescaleIfBehind = [&] {
      Array drops = floats("drops", peaks.size).fill([&](Expr i) { return peaks[i] - highest[i]; });
      when(drops.reduce(minimum) < -kMostLag, [&] {
        running.scale(
            floats("rescale", peaks.size).fill([&](Expr i) { return exponential(drops[i]); }));
        peaks.fill(highest);
      });
    };
    // A head's lanes keep one peak, but need to compare their scores only when it may change.
    when(edges.dealt > 1 ? anyLane(*peaks - *highest < -kMostLag) : 1, [&] {
      if (edges.dealt > 1)
        highest.set(
            acrossLanes(*highest, edges.dealt, [](Expr a, Expr b) { return maximum(a, b); }));
      rescaleIfBehind();
    });
    return scores;
  }

  void storeEdge(EdgeMapOp map, Expr edge) const {
    SmallVector<RowInput> loaded = getRowInputs(op), wanted = getRowInputs(map);
    FormulaShape shape(map);
    LaneFormula formula{shape, place, [&](unsigned input, Expr i) {
                          return edges.elementOf(llvm::find(loaded, wanted[input]) - loaded.begin(),
                                                 edge, i);
                        }};
    Value row = getYielded(map.getResult());
    formula.prepare(row);
    when(edges.isValid(edge), [&] { formula.store(row, {"edge_out", map}, edges.ids.all[edge]); });
  }

  /// A wide message, and any narrow factor that it ends with. That can join a softmax's weight.
  std::pair<Value, Value> splitFactor(Value message) const {
    auto product = message.getDefiningOp<mlir::arith::MulFOp>();
    for (unsigned side : {0, 1})
      if (product && peaks.size == 1 && !gather.formula.isWide(product.getOperand(side)))
        return {product.getOperand(1 - side), product.getOperand(side)};
    return {message, nullptr};
  }

  void addRound(Expr index, Array scores, Array total) {
    if (EdgeMapOp map = getFusedEdgeMap(op))
      storeEdge(map, index);
    EdgeRound round(edges, gather.formula, index);
    auto weightOf = [&](Expr i) { return exponential(scores[index * peaks.size + i] - peaks[i]); };
    Array weights = peaks.isSet() ? floats("weights", peaks.size).fill(weightOf) : Array();
    // What multiplies all of a message's features in a head, if anything does.
    Expr weight = peaks.size == 1       ? *weights
                  : op.getColumnScale() ? edges.dealtElementOf(op.getInputs().size(), index, {})
                                        : Expr();
    auto add = [&](unsigned result, Expr i, Expr value) {
      Reducer own = op.getReducerOf(result);
      accumulate(own, isExtreme(own) ? sums : total, i + starts[result], value);
    };
    SmallVector<unsigned> wide, narrow;
    SmallVector<Value> rows;
    SmallVector<std::function<Expr(Expr)>> factors;
    for (unsigned result : messages()) {
      round.own.prepare(yielded[result]);
      (isWide(result) ? wide : narrow).push_back(result);
      if (!isWide(result))
        continue;
      auto [row, factor] = splitFactor(yielded[result]);
      rows.push_back(row);
      factors.push_back(round.spread(times(weight, factor ? round.own.at(factor) : Expr())));
    }
    when(peaks.isSet() || !narrow.empty() ? edges.isValid(round.edge) : 0, [&] {
      if (peaks.isSet())
        Array(total + starts[1], peaks.size).addAll(weights);
      for (unsigned result : narrow)
        add(result, 0, times(weight, round.own.at(yielded[result], 0)));
    });
    round.forEachEdge(rows, [&](Expr turn, Expr isValid, LaneFormula &formula) {
      when(wide.empty() ? 0 : isValid, [&] {
        for (auto [result, row, factor] : llvm::zip_equal(wide, rows, factors))
          for (Expr i : unrolled("i", place.sumsPerLane()))
            add(result, i, times(peaks.size > 1 ? weights[i] : factor(turn), formula.at(row, i)));
      });
    });
  }

  void joinTeam() {
    int threads = gather.threads();
    Expr thread = threadIndex();
    Expr posted = sharedArray("posted", f32(), (sums.size + peaks.size) * threads);
    comment("Where groups share a row, the first adds the others' sums in order.");
    when((gather.team & 1) != 0, [&] {
      for (Expr i : unrolled("i", sums.size))
        posted.store(i * threads + thread, sums[i]);
      if (peaks.isSet())
        for (Expr i : unrolled("i", peaks.size))
          posted.store((i + sums.size) * threads + thread, peaks[i]);
      syncBlock();
      // A hub's block is the last to finish, so it loads several groups' sums at once.
      int unroll = peaks.isSet() ? 1 : std::clamp(32 / sums.size, 1, 4);
      for (Expr other : Loop("other", 1, gather.team / 2, 1, unroll)) {
        Expr peer = let("peer", thread + other * place.lanes);
        auto theirs = [&](Expr i) { return posted[i * threads + peer]; };
        if (peaks.isSet())
          for (Expr own : unrolled("own", peaks.size))
            mergeSoftmax(peaks + own, sums, theirs(own + sums.size), theirs, own, peaks.size);
        else
          for (unsigned result : llvm::seq(yielded.size()))
            for (Expr i : unrolled("i", starts[result + 1] - starts[result]))
              accumulate(op.getReducerOf(result), sums, i + starts[result],
                         theirs(i + starts[result]));
      }
    });
  }

  void finish(unsigned result, Epilogue &epilogue, RowFactors factors) {
    if (peaks.isSet() && result == 0)
      place.forEachOwned(widthOf(op->getResult(1)), [&](Expr head, Expr first, int count) {
        epilogue.finishStatistics(gather.target, head, {peaks + first, count},
                                  {sumsOf(1) + first, count});
      });
    if (peaks.size == 1)
      factors.scale = let("share", 1 / sums[starts[1]]);
    else if (peaks.isSet())
      when(gather.target >= 0,
           [&] { sumsOf(result).fill([&](Expr i) { return sumsOf(result)[i] / sumsOf(1)[i]; }); });
    for (unsigned other : llvm::seq(results.size()))
      if (other != result && !isWide(other))
        epilogue.fused.held[results[other]] = [this, other](Expr) { return *sumsOf(other); };
    // Vector stores need aligned values, and an earlier result may have left these unaligned.
    Array own = sumsOf(result);
    own = result > 0 ? floats("own_sums", own.size).fill(own) : own;
    place.forEachOwned(widthOf(results[result]), [&](Expr feature, Expr first, int count) {
      epilogue.finishOrDefer(gather.target, factors, feature, {own + first, count});
    });
  }

  Gather &gather;
  AggregateOp op;
  EdgeLoop &edges = gather.edges;
  const LanePlace &place = gather.place;
  Reducer reducer = op.getReducer();
  mlir::ValueRange yielded = op.getBody()->getTerminator()->getOperands();
  SmallVector<Value> results = getYieldedResults(op);
  /// Where each result's values start in `sums`, and then their number.
  SmallVector<int> starts{0};
  Array sums, peaks;
};

} // namespace

mlir::LogicalResult lowerGather(ProgramBuilder &program, AggregateOp op, GatherAttr schedule) {
  Gather gather(program, op, schedule);
  SmallVector<Reduction, 1> reductions = listReductions(program, op, gather.plan);

  KernelBuilder kernel(program, isSoftmax(op) ? "attention" : "gather", gather.threads(),
                       "Aggregates " + Twine(gather.formula.width) + " features, with " +
                           Twine(gather.place.lanes) + " lanes to a piece of a row.");
  gather.addParameters();
  if (Value scale = op.getColumnScale())
    gather.edges.addInput(Endpoint::Source, {"column_scales", scale});
  SmallVector<Epilogue, 1> epilogues(reductions.begin(), reductions.end());
  FusedOps &fused = epilogues.front().fused;
  if (fused.hasProducts() && gather.place.slabs() > 1)
    return op.emitOpError("is cut into ")
           << gather.place.slabs() << " slabs, but a fused product needs whole rows";

  gather.takeItem();
  RowFactors factors = epilogues.front().loadFactors(gather.edges.destination);
  Accumulator accumulator{gather, op};
  accumulator.start();
  accumulator.addEdges();
  if (gather.groups() > 1)
    accumulator.joinTeam();
  Expr isFirst = gather.team >= 2;
  if (fused.hasProducts()) {
    fused.declareSlots(gather.groups());
    fused.takeSlot(threadIndex() / gather.place.lanes, gather.place.lane == 0,
                   select(isFirst, gather.target, -1));
  }
  when(isFirst, [&] {
    for (auto [result, epilogue] : llvm::zip(accumulator.messages(), epilogues))
      accumulator.finish(result, epilogue,
                         op.getReducerOf(result) == op.getReducer()
                             ? factors
                             : epilogue.loadFactors(gather.edges.destination));
  });
  fused.multiply();
  gather.launch(kernel);
  joinPartials(program, reductions);
  return verifySharedBytes(op, kernel.sharedBytes());
}

} // namespace gnn
