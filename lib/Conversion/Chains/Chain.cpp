// The kernel of a chain of products and maps. docs/internals/chains.md explains it.

#include "lib/Conversion/Chains/ColumnSums.h"
#include "lib/Conversion/Chains/Loads.h"
#include "lib/Conversion/Chains/Outers.h"
#include "lib/Conversion/Chains/Segments.h"
#include "lib/Conversion/Chains/Storage.h"
#include "lib/Conversion/Chains/Values.h"
#include "lib/Conversion/Chains/Weights.h"
#include "lib/Conversion/Lowerings.h"

#include "llvm/ADT/SmallVectorExtras.h"

namespace gnn {
namespace {

using Kind = Task::Kind;

class ChainKernel {
public:
  ChainKernel(const ChainPlan &plan, const Ranges &ranges, const Buffer &packed)
      : plan(plan), walk(plan, ranges), values(walk), loads(values),
        outers(plan.sweeps.outers.empty() ? std::nullopt : std::optional<Outers>(walk)),
        weights(walk, packed) {}

  void build(KernelBuilder &kernel) {
    SmallVector<PartialSum> sums;
    if (const std::optional<Producers> &producers = values.producers)
      splitRoles(
          shuffle(threadIndex(), 0, kWarpSize), plan.schedule.getWarps(), [&] { sums = consume(); },
          [&](Expr thread) { producers->produce(thread); });
    else
      sums = consume();
    kernel.launch(walk.ranges.blocks, 1);
    for (const SegmentReduction &reduction : llvm::make_second_range(reductions))
      reduction.join(kernel.program);
    for (const PartialSum &sum : sums)
      addPartials(kernel.program, sum);
  }

private:
  void declareReductions() {
    int spareSharedBytes = plan.spareSharedBytes;
    if (plan.stagedParts() > 0)
      segments.emplace(walk);
    for (const Sweep &sweep : plan.sweeps.list)
      for (const Task &task : sweep.tasks)
        if (task.kind == Kind::SumRows)
          columnSums.try_emplace(&task, walk, sweep, task.result, spareSharedBytes);
        else if (task.kind == Kind::Aggregate)
          reductions.try_emplace(&task, *segments, sweep, task.result, spareSharedBytes);
  }

  SmallVector<PartialSum> consume() {
    declareReductions();
    walk.forEachTurn([&] { loads.loadAhead(); }, [&] { buildTurn(); });
    SmallVector<PartialSum> sums = outers ? outers->store() : SmallVector<PartialSum>();
    for (const ColumnSums &sum : llvm::make_second_range(columnSums))
      sums.push_back(sum.store());
    return sums;
  }

  void buildTurn() {
    loads.startTurn();
    if (segments)
      segments->lookUpRows();
    if (outers)
      outers->startTurn();
    if (values.producers)
      values.producers->startTurn();
    for (auto [index, sweep] : llvm::enumerate(plan.sweeps.list))
      buildSweep(sweep, static_cast<int>(index));
    if (values.producers)
      values.producers->finishTurn();
    for (const SegmentReduction &reduction : llvm::make_second_range(reductions))
      reduction.finishTurn();
    if (outers)
      outers->finishTurn();
  }

  void buildSweep(const Sweep &sweep, int index) {
    RowLayout layout = plan.layoutOf(sweep.width);
    comment("Sweep " + Twine(index + 1) + ", over " + Twine(sweep.width) + " features.");
    for (Value scalar : sweep.scalars)
      values.scalarOf(scalar);
    loads.startSweep(sweep);
    llvm::DenseMap<Value, Fragments> kept;
    kept.swap(preloaded);
    for (Value operand : plan.findPreloaded(sweep))
      preloaded.try_emplace(operand, kept.contains(operand) ? kept.at(operand)
                                                            : loads.readOperand(sweep, operand));
    for (const Task &task : sweep.tasks)
      if (task.kind == Kind::Total)
        collected[&task] = floats("totals", 2).setAll(number(isPeak(task) ? -INFINITY : 0.0));

    bool findsEnds = sweep.aggregates() && !std::exchange(hasEnds, true);
    int spans = layout.chunk / layout.span();
    for (Expr chunk : Loop("chunk", 0, layout.chunks(), 1, !plan.unrolls(sweep))) {
      ChunkValues ready = prepareChunk(sweep, chunk);
      // By now the next turn's indices have come, which this one began to read.
      when(&sweep == &plan.lastToMultiply() ? chunk == 0 : 0, [&] { loads.startNextTurn(); });
      when(findsEnds ? chunk == 0 : 0, [&] { segments->findEnds(); });
      for (Expr span : unrolled("span", spans))
        buildSpan(sweep, index, ready, chunk * spans + span, span);
    }

    for (const Task &task : sweep.tasks)
      if (Array totals = collected[&task]; task.kind == Kind::Total)
        values.setScalar(task.result, totals.fill([&](Expr half) {
          return acrossLanes(totals[half], kRowLanes,
                             [&](Expr a, Expr b) { return combine(task, a, b); });
        }));
  }

  ChunkValues prepareChunk(const Sweep &sweep, Expr chunk) const {
    ChunkValues ready;
    ready.loaded = loads.startEarly(sweep, chunk);
    for (ProductOp product : sweep.products) {
      Value rows = product.getFeatures();
      RowLayout inputs = plan.layoutOf(rows);
      auto operand = [&](Expr block) {
        return preloaded.contains(rows) ? preloaded.at(rows).part(block, inputs.depth / 4)
                                        : values.readOperand(rows, block, 1);
      };
      ready.products[product.getResult()] =
          weights.multiply(product, chunk, operand, preloaded.contains(rows) || inputs.isShort);
    }
    loads.startLate(sweep, chunk, ready.loaded);
    return ready;
  }

  void buildSpan(const Sweep &sweep, int index, const ChunkValues &ready, Expr span,
                 Expr spanInChunk) {
    RowLayout layout = plan.layoutOf(sweep.width);
    auto tasksOf = [&](Kind kind) {
      return llvm::make_filter_range(sweep.tasks, [=](const Task &t) { return t.kind == kind; });
    };
    int runs = layout.span() / layout.stride();
    for (Expr runInSpan : unrolled("run", runs)) {
      Expr run = span * runs + runInSpan;
      for (const Task &task : tasksOf(Kind::SumRows))
        collected[&task] = zeros("both_rows", layout.run);
      for (Expr half : unrolled("half", 2)) {
        RunValues own{values, ready, layout, index, run, spanInChunk * runs + runInSpan, half};
        for (const Task &task : sweep.tasks)
          perform(task, own, runInSpan);
      }
      for (const Task &task : tasksOf(Kind::SumRows))
        columnSums.find(&task)->second.add(run, collected[&task]);
    }
    for (const Task &task : tasksOf(Kind::Aggregate))
      reductions.find(&task)->second.add(span);
  }

  void perform(const Task &task, RunValues &own, Expr runInSpan) {
    bool isProduct = task.kind == Kind::Total && task.value == task.result;
    Run elements = isProduct ? own.sumsOf(task.value) : own.of(task.value);
    Array into = collected[&task];
    int count = own.layout.run;
    switch (task.kind) {
    case Kind::Hold:
      return;
    case Kind::Store:
      if (Type element = getElementTypeOrSelf(task.result); elements.element != element)
        elements = Run("rounded", element, count).fill(elements);
      return when(walk.exists(own.half), [&] {
        accessRun("out", task.result,
                  walk.placeOf(own.layout, own.run, walk.rowAt(Endpoint::Edge, own.half)),
                  [&](const Matrix &to, const RunPlace &at) { elements.write(to, at); });
      });
    case Kind::Total:
      for (Expr i : unrolled("i", count))
        when(own.isInRow(i),
             [&] { into.store(own.half, combine(task, into[own.half], elements(i))); });
      return;
    case Kind::SumRows:
      return into.addAll([&](Expr i) { return select(walk.exists(own.half), elements(i), 0); });
    case Kind::Factor:
      return outers->stage(task.value, own.run, own.half, elements);
    case Kind::Aggregate:
      segments->stage(0, own.layout, runInSpan, own.half, elements);
      if (task.score)
        segments->stage(1, own.layout, runInSpan, own.half, own.of(task.score));
    }
  }

  static bool isPeak(const Task &task) { return task.result.getDefiningOp<HeadPeakOp>(); }
  static Expr combine(const Task &task, Expr a, Expr b) {
    return isPeak(task) ? maximum(a, b) : a + b;
  }

  const ChainPlan &plan;
  Walk walk;
  TurnValues values;
  RowLoads loads;
  std::optional<Outers> outers;
  SharedWeights weights;
  std::optional<Segments> segments;
  bool hasEnds = false;
  /// The operands that the sweep has in registers. The next sweep may take them over.
  llvm::DenseMap<Value, Fragments> preloaded;
  llvm::MapVector<const Task *, ColumnSums> columnSums;
  llvm::MapVector<const Task *, SegmentReduction> reductions;
  /// What each task has gathered of the rows so far.
  llvm::DenseMap<const Task *, Array> collected;
};

mlir::LogicalResult verifyChain(ProgramBuilder &program, FusionOp chain,
                                llvm::ArrayRef<Operation *> steps) {
  for (Operation *step : steps) {
    StringRef obstacle = getStepObstacle(step);
    if (obstacle.empty() &&
        program.rowsOf(getOwnRows(step)) != program.rowsOf(getOwnRows(steps.front())))
      obstacle = "it has other rows than the chain's first op";
    if (!obstacle.empty())
      return step->emitOpError("can't be in a chain: ") << obstacle;
  }
  StringRef obstacle = getChainObstacle(steps);
  for (Value output : chain.getOutputs())
    if (rearrangesParameters(lookThroughFusion(output).getDefiningOp()))
      obstacle = "it outputs a slice or a cast of a parameter";
  if (llvm::none_of(steps, llvm::IsaPred<ProductOp>) ||
      llvm::any_of(getMembers(chain), std::mem_fn(&Operation::use_empty)))
    obstacle = "it has no product, or an op that nothing uses";
  if (llvm::any_of(steps, llvm::IsaPred<TypedCombineOp>) && !chain.getScheduleAttr().getStages())
    obstacle = "its weights are typed, and so need stages";
  if (chain.getScheduleAttr().getProducerWarps() > 0 &&
      (!Target::of(chain).hasWgmma || llvm::any_of(steps, llvm::IsaPred<TypedCombineOp>)))
    obstacle = "it has producer warps, which need sm_90a and weights that aren't typed";
  return obstacle.empty() ? mlir::success() : chain.emitOpError("is no chain: ") << obstacle;
}

} // namespace

mlir::LogicalResult lowerChain(ProgramBuilder &program, FusionOp chain) {
  program.getBuilder().setLoc(chain.getLoc());
  auto steps = findSteps(getMembers(chain));
  if (failed(verifyChain(program, chain, steps)))
    return mlir::failure();
  ChainPlan plan(steps, chain.getScheduleAttr());
  if (failed(verifySharedBytes(chain, plan.leastSharedBytes())))
    return mlir::failure();
  Ranges ranges(program, plan);
  Buffer packed = packWeights(program, plan);
  KernelBuilder kernel(program, "chain",
                       plan.threads() + plan.schedule.getProducerWarps() * kWarpSize,
                       "Takes each " + Twine(plan.sweeps.graph ? "edge" : "row") + " through " +
                           Twine(plan.weights.size()) + " of the weights, on Tensor Cores.");
  kernel.function.setMinBlocks(1);
  for (auto [input, result] : plan.findOverwrites())
    if (findStorage(result).front().tensor == result && !isBlockDiagonal(steps.front()))
      storeOver(input, result);
  ChainKernel(plan, ranges, packed).build(kernel);
  if (isBlockDiagonal(steps.front()))
    redoBlocks(program, cast<TypedCombineOp>(steps.front()));
  return mlir::success();
}

} // namespace gnn
