#include "lib/Analysis/Chains/Schedule.h"

#include "dialects/GNN/Formula.h"
#include "lib/Analysis/Chains/Times.h"
#include "lib/Analysis/Schedules.h"

using namespace mlir;

namespace gnn {
namespace {

/// The most warps whose threads have enough registers.
int countWarps(const ChainPlan &plan) {
  constexpr int kOtherRegisters = 60, kRegistersPerSm = 65536;
  int threads = kRegistersPerSm / (plan.countRegisters() + kOtherRegisters);
  return std::clamp(threads / (4 * kWarpSize) * 4, 8, 16);
}

ChainAttr fitConsumers(ArrayRef<Operation *> steps, const Target &target) {
  constexpr int kMostStages = 6;
  // Wide rows are read again for each chunk, so their chunks are larger.
  bool isWide = target.hasWgmma && llvm::any_of(steps, [](Operation *op) {
                  auto product = dyn_cast<ProductOp>(op);
                  return product && widthOf(product.getFeatures()) > 128 &&
                         widthOf(product.getResult()) > 128;
                });
  bool isF32 = getProductType(steps).isF32();
  // Floats in several blocks need a second set of sums, which leaves room for only 64 inputs.
  bool isShort = target.hasWgmma && llvm::all_of(steps, [](Operation *op) {
                   return !isa<ProductOp>(op) || widthOf(cast<ProductOp>(op).getFeatures()) <= 128;
                 });
  int depth = isWide || (isF32 && !isShort) ? 64 : 128;
  // Two large blocks keep as many bytes on their way as three of the others.
  int fewestStages = isF32 && depth == 128 ? 2 : 3;
  bool isTyped = llvm::any_of(steps, llvm::IsaPred<TypedCombineOp>);
  int columns = isWide ? 128 : 64;
  auto planFor = [&](int warps, int stages) {
    return ChainPlan(steps, ChainAttr::get(steps.front()->getContext(), warps, columns, depth,
                                           stages, /*producer_warps=*/0));
  };
  // Typed products that share an operand are quickest one after the other, each with whole rows.
  if (isTyped && isShort && llvm::count_if(steps, llvm::IsaPred<ProductOp>) > 1) {
    columns = 128;
    if (ChainPlan whole = planFor(8, 2); !whole.held.empty() ||
                                         whole.sweeps.operandRows.size() > 1 ||
                                         whole.leastSharedBytes() > target.sharedBytes)
      columns = 64;
  }
  // A typed chain's weights change from turn to turn, so they can't stay.
  int most = isTyped ? 0 : countWarps(planFor(8, 0));
  // A row that waits in shared memory is worth more than weights that stay there.
  for (bool needsSlot : {true, false}) {
    auto fits = [&](const ChainPlan &plan) {
      return plan.leastSharedBytes() <= target.sharedBytes &&
             (!needsSlot || plan.slots.empty() || plan.slots.front().isShared);
    };
    for (int warps = most; warps >= 8; warps -= 4)
      if (ChainPlan plan = planFor(warps, 0); fits(plan))
        return plan.schedule;
    // Its ring still keeps them while the type is the same, if each block has the same stages.
    int blocks = planFor(8, 2).countBlocks();
    for (int stages = kMostStages / blocks * blocks; isTyped && stages >= 2; stages -= blocks)
      if (ChainPlan plan = planFor(8, stages); fits(plan))
        return plan.schedule;
    for (int stages = kMostStages; stages >= (needsSlot ? fewestStages : 2); --stages)
      if (ChainPlan plan = planFor(8, stages); fits(plan))
        return plan.schedule;
  }
  return nullptr;
}

ChainAttr fitSchedule(ArrayRef<Operation *> steps, const Target &target) {
  ChainAttr alone = fitConsumers(steps, target);
  if (!alone || !target.hasWgmma || llvm::any_of(steps, llvm::IsaPred<TypedCombineOp>) ||
      getForced(steps.front(), Technique::Producers) != true)
    return alone;
  ChainPlan plan(
      steps, ChainAttr::get(alone.getContext(), std::max(alone.getWarps() - kGroupWarps, 8),
                            alone.getColumns(), alone.getDepth(), alone.getStages(), kGroupWarps));
  return plan.gathered.empty() ? alone : plan.schedule;
}

/// Where the steps may be cut: before each product, before the first map of whole rows after it,
/// and before a step that reads none of the earlier ones.
SmallVector<size_t> findCuts(ArrayRef<Operation *> steps) {
  SmallVector<size_t> cuts{0};
  auto isInside = [&](Value tensor) { return llvm::is_contained(steps, tensor.getDefiningOp()); };
  for (auto [index, step] : llvm::enumerate(steps))
    if (index > 0 && (isa<ProductOp>(step) || llvm::none_of(step->getOperands(), isInside) ||
                      (isa<ProductOp>(steps[cuts.back()]) && step->getNumRegions() > 0 &&
                       FormulaShape(step).joinsFeatures)))
      cuts.push_back(index);
  cuts.push_back(steps.size());
  return cuts;
}

/// Whether the widest rows never leave the steps, as in a layer that widens and then narrows.
bool hidesWidestRows(ArrayRef<Operation *> steps) {
  auto isInside = [&](Operation *op) { return llvm::is_contained(steps, op); };
  int64_t hidden = 0, seen = 0;
  for (Operation *step : steps) {
    for (auto [tensor, endpoint] : getRowInputs(step))
      if (endpoint != Endpoint::Parameter && !isInside(tensor.getDefiningOp()))
        seen = std::max(seen, widthOf(tensor));
    int64_t &widest = llvm::all_of(step->getUsers(), isInside) ? hidden : seen;
    widest = std::max(widest, widthOf(step->getResult(0)));
  }
  return hidden > seen;
}

SmallVector<Chain> cutIntoQuickest(ArrayRef<Operation *> steps, const Target &target,
                                   ChainRows kind, std::optional<int64_t> rows) {
  // The other kernels are more finely tuned, so a tie goes to them. Nodes are fewer than edges, so
  // the time that a chain takes to start counts for more there.
  double leastGain = kind == ChainRows::Edges ? 1.1 : 1.35;
  // Unless the chain saves the memory of the widest rows.
  constexpr double kLeastGainWithMemory = 0.8;
  SmallVector<size_t> cuts = findCuts(steps);
  // For the steps before each cut, their least time and the chains that give it.
  SmallVector<std::pair<double, SmallVector<Chain>>> best(cuts.size(), {INFINITY, {}});
  best.front().first = 0;
  for (size_t end = 1; end < cuts.size(); ++end)
    for (size_t begin = 0; begin < end; ++begin) {
      ArrayRef<Operation *> part = steps.slice(cuts[begin], cuts[end] - cuts[begin]);
      auto [before, chains] = best[begin];
      if (double time = before + estimateApart(part, target); time < best[end].first)
        best[end] = {time, chains};
      ChainAttr schedule =
          llvm::any_of(part, llvm::IsaPred<ProductOp>) ? fitSchedule(part, target) : nullptr;
      if (!schedule)
        continue;
      chains.push_back({llvm::to_vector(part), schedule});
      double time = before + (hidesWidestRows(part) ? kLeastGainWithMemory : leastGain) *
                                 estimateChain(ChainPlan(part, schedule), target, rows);
      if (time < best[end].first)
        best[end] = {time, chains};
    }
  return best.back().second;
}

} // namespace

ChainAttr scheduleIfQuicker(ArrayRef<Operation *> steps, double time, std::optional<int64_t> rows) {
  constexpr int kMostOuters = 2;
  if (llvm::any_of(steps, [](Operation *step) { return !getStepObstacle(step).empty(); }) ||
      !getChainObstacle(steps).empty() ||
      llvm::count_if(steps, llvm::IsaPred<OuterOp>) > kMostOuters)
    return nullptr;
  Target target = Target::of(steps.front());
  ChainAttr schedule = fitSchedule(steps, target);
  bool isWanted = schedule && (getForced(steps.front(), Technique::Chains) == true ||
                               estimateChain(ChainPlan(steps, schedule), target, rows) <= time);
  return isWanted ? schedule : nullptr;
}

SmallVector<Chain> chooseChains(ArrayRef<Operation *> steps, ChainRows kind,
                                std::optional<int64_t> rows) {
  if (!hasTensorCores(steps.front()))
    return {};
  Target target = Target::of(steps.front());
  std::optional<bool> forced = getForced(steps.front(), Technique::Chains);
  bool isTyped = llvm::any_of(steps, llvm::IsaPred<TypedCombineOp>);
  if (!forced && !isTyped)
    return target.splitsFloats || !getProductType(steps).isF32()
               ? cutIntoQuickest(steps, target, kind, rows)
               : SmallVector<Chain>();
  if (ChainAttr schedule = forced == false ? nullptr : fitSchedule(steps, target))
    return {{llvm::to_vector(steps), schedule}};
  SmallVector<Chain> products;
  for (Operation *product : llvm::make_filter_range(steps, llvm::IsaPred<TypedCombineOp>))
    if (ChainAttr schedule = fitSchedule(product, target))
      products.push_back({{product}, schedule});
  return products;
}

} // namespace gnn
