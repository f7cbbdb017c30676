// Sums whose rows wait in shared memory while all the groups pass through the sources together, so
// that a source's row is still in L2 when the next group wants it.

#include "lib/Analysis/Schedules.h"
#include "lib/Conversion/Edges/EdgeLoop.h"
#include "lib/Conversion/Lowerings.h"
#include "lib/Conversion/Output/Epilogue.h"
#include "runtime/Graph/LockstepLayout.h"

namespace gnn {
namespace {

constexpr int kSlotsPerWord = 4;

/// A lane's sums for each of its group's slots. The lanes' runs are side by side, so that no two
/// accesses share a bank.
struct HeldSums {
  /// Calls `body` with each run of a slot's sums, and where that starts among the lane's.
  void forEachRun(Expr slot, function_ref<void(Expr run, Expr first)> body) const {
    for (Expr run : unrolled("run", count / length))
      body(let("held", own + (slot * (count / length) + run) * (blockThreads() * length)),
           run * length);
  }

  void clear() const {
    Array zero = zeros("zero", length);
    for (Expr slot : Loop("slot", 0, slots))
      forEachRun(slot, [&](Expr run, Expr) { zero.storeTo(run); });
  }

  void add(Expr slot, Elements addends) const {
    forEachRun(slot, [&](Expr run, Expr first) {
      Array sums = floats("sums", length).load(run);
      sums.addAll([&](Expr i) { return addends(first + i); });
      sums.storeTo(run);
    });
  }

  Array read(Expr slot) const {
    Array sums = floats("sums", count);
    forEachRun(slot, [&](Expr run, Expr first) { Array(sums + first, length).load(run); });
    return sums;
  }

  int slots, count;
  int length = alignmentOf(count, elementsPerAccess(f32()));
  Expr own = let("own_sums", sharedArray("held_sums", f32(), slots * count * blockThreads()) +
                                 threadIndex() * length);
};

GroupShape shapeOf(AggregateOp op, const FormulaShape &formula, LockstepAttr schedule) {
  int vector =
      alignmentOf(formula.width, std::min(schedule.getFeatures() / schedule.getLanes(), 8));
  for (Value input : op.getInputs())
    if (widthOf(input) > 1)
      vector = std::min(vector, elementsPerAccess(input));
  return GroupShape::cover(formula, schedule.getLanes(), schedule.getFeatures(), vector);
}

void addEdges(AggregateOp op, const FormulaShape &shape, EdgeLoop &edges, Expr slots,
              const HeldSums &held) {
  Value message = getYielded(op.getResult());
  edges.build([&] {
    Array packed = words("slots", edges.unroll / kSlotsPerWord)
                       .fetch(slots + edges.taken() / kSlotsPerWord, edges.isValid(0));
    for (Expr edge : unrolled("edge", edges.unroll)) {
      LaneFormula formula = edges.formulaOn(shape, edge);
      formula.prepare(message);
      Expr scale = op.getColumnScale() ? edges.elementOf(op.getInputs().size(), edge, {}) : Expr();
      when(edges.isValid(edge), [&] {
        held.add(let("slot", packed[edge / kSlotsPerWord] >> edge % kSlotsPerWord * 8 & 0xFF),
                 [&](Expr i) { return times(scale, formula.at(message, i)); });
      });
    }
  });
}

void finishRows(Epilogue &epilogue, const LanePlace &place, Expr targets, const HeldSums &held) {
  Expr next = variable("next_target", *targets);
  for (Expr slot : Loop("slot", 0, held.slots)) {
    Expr target = let("target", *next);
    next.set(targets[minimum(slot + 1, held.slots - 1)]);
    when(target != runtime::kNoTarget, [&] {
      RowFactors factors = epilogue.loadFactors(maximum(target, 0));
      Array sums = held.read(slot);
      place.forEachOwned(epilogue.partials.width, [&](Expr feature, Expr first, int count) {
        epilogue.finishOrDefer(target, factors, feature, {sums + first, count});
      });
    });
  }
}

} // namespace

mlir::LogicalResult lowerLockstep(ProgramBuilder &program, EdgeOp edgeOp, LockstepAttr schedule) {
  if (StringRef obstacle = getLockstepObstacle(edgeOp); !obstacle.empty())
    return edgeOp.emitOpError("can't run in lockstep: ") << obstacle;
  auto op = cast<AggregateOp>(*edgeOp);
  int threads = schedule.getWarps() * kWarpSize, groups = schedule.getGroups();
  Value plan = program.plan(op.getGraph(), "lockstep",
                            {{"groups", groups},
                             {"slots", schedule.getSlots()},
                             {"piece", schedule.getPiece()},
                             {"blocks", schedule.getBlocks()}});
  SmallVector<Buffer> buffers;
  for (auto [index, input] : llvm::enumerate(op.getInputs()))
    buffers.push_back(op.getEndpoint(index) == Endpoint::Edge
                          ? orderEdgeValues(program, input, op.getGraph(), plan)
                          : Buffer{program.bufferOf(input), widthOf(input)});
  Reduction reduction(program, op, plan);
  FormulaShape formula(op);
  LanePlace place{shapeOf(op, formula, schedule)};

  KernelBuilder kernel(program, "lockstep", threads,
                       "Sums " + Twine(formula.width) + " features in the order of their sources.");
  // ptxas would otherwise start fewer loads at once, to make room for a block that can't fit.
  kernel.function.setMinBlocks(1);
  EdgeLoop edges(place, schedule.getUnroll(), op.getGraph());
  edges.sources.global = planArray(plan, "columns");
  for (auto [index, buffer] : llvm::enumerate(buffers))
    if (op.getEndpoint(index) == Endpoint::Edge)
      edges.addOrderedInput({"edge_values", buffer});
    else
      edges.addInput(op.getEndpoint(index), {"values", buffer});
  if (Value scale = op.getColumnScale())
    edges.addInput(Endpoint::Source, {"column_scales", scale});
  Epilogue epilogue(reduction);

  Expr group = let("group", blockIndex() * groups + threadIndex() / place.lanes);
  Expr offsets = planArray(plan, "offsets");
  edges.begin = let("begin", offsets[group]);
  edges.count = let("count", offsets[group + 1] - edges.begin);
  place.locate();
  HeldSums held{schedule.getSlots(), place.sumsPerLane()};
  held.clear();
  Matrix slotRuns(planArray(plan, "slots"), runtime::kSlotRun / kSlotsPerWord);
  addEdges(op, formula, edges,
           let("own_slots", slotRuns.at(edges.begin / runtime::kSlotRun + group)), held);
  finishRows(epilogue, place, let("own_targets", planArray(plan, "targets") + group * held.slots),
             held);
  kernel.launch(program.count(plan, "groups"), groups, place.slabs());
  joinPartials(program, reduction);
  return verifySharedBytes(op, kernel.sharedBytes());
}

} // namespace gnn
