#include "lib/Analysis/Chains/Schedule.h"

#include "dialects/GNN/Formula.h"
#include "lib/Analysis/Chains/Plan.h"
#include "lib/Analysis/Epilogues.h"
#include "lib/Analysis/Schedules.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace gnn {
namespace {

// Microseconds of the whole GPU for a 16-bit multiply-add. These aren't fitted: they are a half, a
// third and two thirds of an H100's peak rate.
constexpr double kChainWgmma = 4e-9, kChainMma = 6e-9, kLibraryHalves = 3e-9;

double rowBytes(Value tensor) {
  return static_cast<double>(widthOf(tensor) * bytesOf(getElementTypeOrSelf(tensor)));
}

double multiplyAdds(Operation *op) {
  auto product = dyn_cast<CombineOp>(op);
  return product ? static_cast<double>(widthOf(product) * widthOf(product.getFeatures())) : 0;
}

/// The 16-bit products that stand for one of a type.
int productsFor(Type element, int floatTerms) {
  return element.isF32() ? floatTerms * (floatTerms + 1) / 2 : 1;
}

/// The bytes that a row moves, if only `ops` share a kernel. Gathered rows cost the same anywhere.
double bytesMovedBy(ArrayRef<Operation *> ops) {
  llvm::SetVector<Value> moved;
  auto isOutside = [&](Operation *op) { return !llvm::is_contained(ops, op); };
  for (Operation *op : ops) {
    for (auto [tensor, endpoint] : getRowInputs(op))
      if (endpoint == Endpoint::Edge && isOutside(tensor.getDefiningOp()))
        moved.insert(tensor);
    if (!isa<AggregateOp, SumRowsOp>(op) && llvm::any_of(op->getUsers(), isOutside))
      moved.insert(op->getResult(0));
  }
  return llvm::sum_of(llvm::map_range(moved, rowBytes), 0.0);
}

/// A row's time in the kernels that the steps would otherwise have.
double estimateApart(ArrayRef<Operation *> steps, const Costs &costs) {
  double time = 0;
  SmallVector<Operation *> left(steps);
  while (!left.empty()) {
    SmallVector<Operation *> kernel;
    llvm::erase_if(left, [&](Operation *op) {
      bool joins = kernel.empty() || getFusingObstacle(kernel, op).empty();
      if (joins)
        kernel.push_back(op);
      return joins;
    });
    double rate = kLibraryHalves;
    if (auto product = dyn_cast<CombineOp>(kernel.front());
        product && product.getType().getElementType().isF32())
      rate = hasOwnKernel(product) ? kChainWgmma * productsFor(product.getType().getElementType(),
                                                               floatTermsOf(product))
                                   : costs.libraryFloats;
    time +=
        std::max(bytesMovedBy(kernel) / costs.streamingRate, rate * multiplyAdds(kernel.front()));
  }
  return time;
}

double estimateChain(const ChainPlan &plan, const Target &target, std::optional<int64_t> rows) {
  double work = 0;
  for (const PackedWeight &weight : llvm::make_second_range(plan.weights))
    work += weight.inputs.padded * weight.outputs.padded;
  work *= productsFor(plan.element, plan.terms) * (target.hasWgmma ? kChainWgmma : kChainMma);
  // With few rows, some SMs have none.
  int64_t together = int64_t{target.gpu.sms} * plan.schedule.getWarps() * kBand;
  if (rows > 0)
    work *= static_cast<double>(llvm::alignTo(*rows, together)) / static_cast<double>(*rows);
  return std::max(work, bytesMovedBy(plan.sweeps.steps.getArrayRef()) / target.costs.streamingRate);
}

/// The most warps whose threads have enough registers.
int countWarps(const ChainPlan &plan) {
  constexpr int kOtherRegisters = 60, kRegistersPerSm = 65536;
  int threads = kRegistersPerSm / (plan.countRegisters() + kOtherRegisters);
  return std::clamp(threads / (4 * kWarpSize) * 4, 8, 16);
}

ChainAttr fitSchedule(ArrayRef<Operation *> steps, const Target &target) {
  constexpr int kMostStages = 6;
  // Wide rows are read again for each chunk, so their chunks are larger.
  bool isWide = target.hasWgmma && llvm::any_of(steps, [](Operation *op) {
                  auto product = dyn_cast<ProductOp>(op);
                  return product && widthOf(product.getFeatures()) > 128 &&
                         widthOf(product.getResult()) > 128;
                });
  int depth = isWide || getProductType(steps).isF32() ? 64 : 128;
  auto planFor = [&](int warps, int stages) {
    return ChainPlan(steps, ChainAttr::get(steps.front()->getContext(), warps, isWide ? 128 : 64,
                                           depth, stages));
  };
  // A typed chain's weights change from turn to turn, so they can't stay.
  int most = llvm::any_of(steps, llvm::IsaPred<TypedCombineOp>) ? 0 : countWarps(planFor(8, 0));
  // A row that waits in shared memory is worth more than weights that stay there.
  for (bool needsSlot : {true, false}) {
    auto fits = [&](const ChainPlan &plan) {
      return plan.leastSharedBytes() <= target.sharedBytes &&
             (!needsSlot || plan.slots.empty() || plan.slots.front().isShared);
    };
    for (int warps = most; warps >= 8; warps -= 4)
      if (ChainPlan plan = planFor(warps, 0); fits(plan))
        return plan.schedule;
    for (int stages = kMostStages; stages >= (needsSlot ? 3 : 2); --stages)
      if (ChainPlan plan = planFor(8, stages); fits(plan))
        return plan.schedule;
  }
  return nullptr;
}

} // namespace

ChainAttr chooseChainSchedule(ArrayRef<Operation *> steps, std::optional<int64_t> rows) {
  // The other kernels are more finely tuned, so a tie goes to them.
  constexpr double kLeastGain = 1.25;
  if (!hasTensorCores(steps.front()))
    return nullptr;
  Target target = Target::of(steps.front());
  ChainAttr schedule = fitSchedule(steps, target);
  if (llvm::any_of(steps, llvm::IsaPred<TypedCombineOp>))
    return steps.size() == 1 || getForced(steps.front(), Technique::Chains) != false ? schedule
                                                                                     : nullptr;
  if (std::optional<bool> forced = getForced(steps.front(), Technique::Chains); forced || !schedule)
    return forced == true ? schedule : nullptr;
  ChainPlan plan(steps, schedule);
  bool pays = estimateChain(plan, target, rows) * kLeastGain < estimateApart(steps, target.costs);
  return pays && (target.splitsFloats || !plan.element.isF32()) ? schedule : nullptr;
}

bool paysToRecompute(ArrayRef<Operation *> ops) {
  // A saved row is written and read, and its memory is worth as much again.
  constexpr double kPassesPerSavedRow = 4;
  double gain = 0;
  for (Operation *op : ops) {
    Value result = op->getResult(0);
    // Of a product and the map after it, the gradients need only one.
    double saved = isa<CombineOp>(op) ? rowBytes(result) * kPassesPerSavedRow : 0;
    gain += saved / Costs().streamingRate -
            multiplyAdds(op) * productsFor(getElementTypeOrSelf(result), 3) * kChainWgmma;
  }
  return gain >= 0;
}

} // namespace gnn
