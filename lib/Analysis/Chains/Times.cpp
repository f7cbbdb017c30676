#include "lib/Analysis/Chains/Times.h"

#include "dialects/GNN/Formula.h"
#include "lib/Analysis/Epilogues.h"
#include "lib/Analysis/Schedules.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

#include <numeric>

using namespace mlir;

namespace gnn {
namespace {

double sumOver(const auto &items, auto measure) {
  return std::accumulate(items.begin(), items.end(), 0.0,
                         [&](double sum, auto item) { return sum + measure(item); });
}

// These follow an H100's times for the kernels of some 60 chains, and for the same steps apart.
// Those for mma.sync are wgmma's, scaled by the two peak rates.

/// A 16-bit multiply-add, where nothing else takes time.
constexpr double kWgmma = 4e-9, kMma = 6e-9, kLibraryHalves = 3e-9;
/// An instruction on one element.
constexpr double kInstruction = 5e-8;
/// A chain has too few warps to overlap much, so its times add up. Each counts for this share.
constexpr double kTensorShare = 0.53, kMemoryShare = 0.72, kInstructionShare = 0.75;
/// The instructions that each feature of a sum of rows takes as long as.
constexpr double kSumInstructions = 18;
/// The share of its bytes that a gathered row costs, since edges share their ends.
constexpr double kGatheredShare = 0.5;
/// A longer kernel outgrows the instruction cache, and takes this many times as long.
constexpr double kMostCode = 7500, kStalledSlowdown = 2.5;
/// So does one whose sweep reads more rows, as it has the registers to wait for only a few at once.
constexpr int kMostLoads = 8;

double rowBytes(Value tensor) {
  return static_cast<double>(widthOf(tensor) * bytesOf(getElementTypeOrSelf(tensor)));
}

double bytesRead(RowInput input) {
  return input.second == Endpoint::Parameter
             ? 0
             : rowBytes(input.first) * (input.second == Endpoint::Edge ? 1 : kGatheredShare);
}

double multiplyAdds(Operation *op) {
  auto product = dyn_cast<CombineOp>(op);
  return product ? static_cast<double>(widthOf(product) * widthOf(product.getFeatures())) : 0;
}

/// The 16-bit products that stand for one of a type.
int productsFor(Type element, int floatTerms) {
  return element.isF32() ? floatTerms * (floatTerms + 1) / 2 : 1;
}

/// For one element of a value in a formula.
int countInstructions(Value value) {
  Operation *op = value.getDefiningOp();
  if (!op || op->getNumOperands() == 0 || isa<TensorType>(value.getType()))
    return 0;
  return isa<SoftplusOp>(op)                        ? 16
         : isa<math::MathDialect>(op->getDialect()) ? 12
         : isa<SigmoidOp>(op)                       ? 8
         : isa<arith::DivFOp>(op)                   ? 3
                                                    : 1;
}

double estimateKernel(ArrayRef<Operation *> ops, const Costs &costs) {
  llvm::SetVector<RowInput> moved;
  double instructions = 0;
  auto isOutside = [&](Operation *op) { return !llvm::is_contained(ops, op); };
  for (Operation *op : ops) {
    for (RowInput input : getRowInputs(op))
      if (isOutside(input.first.getDefiningOp()))
        moved.insert(input);
    if (!isa<AggregateOp, SumRowsOp, OuterOp>(op) && llvm::any_of(op->getUsers(), isOutside))
      moved.insert({op->getResult(0), Endpoint::Edge});
    if (op->getNumRegions() == 0)
      continue;
    FormulaShape shape(op);
    for (Operation &step : op->getRegion(0).front().without_terminator())
      instructions +=
          static_cast<double>(countInstructions(step.getResult(0)) * shape.of(step.getResult(0)));
  }
  double memory = sumOver(moved, bytesRead) / costs.streamingRate;
  auto product = dyn_cast<CombineOp>(ops.front());
  if (!product)
    return std::max(memory, instructions * kInstruction);
  Type element = product.getType().getElementType();
  double rate = hasOwnKernel(product) ? kWgmma * productsFor(element, floatTermsOf(product))
                : element.isF32()     ? costs.libraryFloats
                                      : kLibraryHalves;
  return std::max(memory, rate * sumOver(ops, multiplyAdds) + instructions * kInstruction);
}

/// What a sweep does for one row.
struct SweepWork {
  SweepWork(const ChainPlan &plan, const Sweep &sweep) {
    constexpr int kAggregateInstructions = 8, kShuffleInstructions = 4;
    RowLayout layout = plan.layoutOf(sweep.width);
    for (Value value : sweep.used)
      instructions += plan.sweeps.isScalar(value) ? 0 : layout.padded * countInstructions(value);
    for (const Task &task : sweep.tasks) {
      instructions += layout.padded * (task.kind == Task::Kind::Aggregate ? kAggregateInstructions
                                       : task.kind == Task::Kind::SumRows ? kShuffleInstructions
                                                                          : 1);
      instructions += task.kind == Task::Kind::Factor ? layout.padded * plan.terms * plan.terms : 0;
      summed += task.kind == Task::Kind::SumRows ? layout.padded : 0;
      bytes += task.kind == Task::Kind::Store ? rowBytes(task.result) : 0;
    }
    auto reread = [&](Value tensor) {
      Holding held = plan.held.lookup(tensor);
      bool isOnChip = plan.sweeps.isInside(tensor) &&
                      (held.place == Holding::Place::Slot ? plan.slots[held.slot].isShared
                                                          : held.place != Holding::Place::Output);
      return isOnChip ? 0 : rowBytes(tensor);
    };
    SmallVector<Value> preloaded = plan.findPreloaded(sweep);
    for (Value operand : preloaded)
      bytes += reread(operand);
    for (ProductOp product : sweep.products)
      bytes += preloaded.empty() ? layout.chunks() * reread(product.getFeatures()) : 0;
    bytes += sumOver(sweep.loads, bytesRead) + sumOver(sweep.earlier, reread);
  }

  double bytes = 0, instructions = 0, summed = 0;
};

/// About how many machine instructions a sweep has, as counted in ptxas's output for 30 chains.
double estimateCode(const ChainPlan &plan, const Sweep &sweep, const SweepWork &work) {
  constexpr double kPerInstruction = 0.6, kPerSplit = 6.5, kPerMma = 3;
  int chunks = plan.layoutOf(sweep.width).chunks(), written = plan.unrolls(sweep) ? chunks : 1;
  SmallVector<Value> preloaded = plan.findPreloaded(sweep);
  double splits = 0, mmas = 0;
  for (Value operand : preloaded)
    splits += plan.layoutOf(operand).padded;
  for (ProductOp product : sweep.products) {
    RowLayout inputs = plan.layoutOf(product.getFeatures());
    double depth = written * (inputs.isShort || !preloaded.empty() ? inputs.padded : inputs.depth);
    splits += preloaded.empty() ? depth : 0;
    mmas += depth / kBand * productsFor(plan.element, plan.terms);
  }
  return kPerInstruction * work.instructions * written / chunks +
         (plan.terms > 1 ? kPerSplit * splits : 0) + kPerMma * mmas;
}

} // namespace

double estimateApart(ArrayRef<Operation *> steps, const Target &target) {
  double time = 0;
  SmallVector<Operation *> left(steps);
  while (!left.empty()) {
    SmallVector<Operation *> kernel;
    // An edge map doesn't wait for other kernels.
    bool isClosed = false;
    llvm::erase_if(left, [&](Operation *op) {
      bool joins = kernel.empty() || (!isClosed && getFusingObstacle(kernel, op).empty());
      isClosed |= !joins && isa<EdgeMapOp>(kernel.front());
      if (joins)
        kernel.push_back(op);
      return joins;
    });
    time += estimateKernel(kernel, target.costs);
  }
  return time;
}

double estimateChain(const ChainPlan &plan, const Target &target, std::optional<int64_t> rows) {
  double products = 0, rest = 0, code = 0;
  for (const PackedWeight &weight : llvm::make_second_range(plan.weights))
    products += weight.inputs.padded * weight.outputs.padded;
  for (OuterOp outer : plan.sweeps.outers)
    products += kGroupRows * plan.layoutOf(outer.getRight()).padded;
  products *= productsFor(plan.element, plan.terms) * (target.hasWgmma ? kWgmma : kMma);
  // With few rows, some SMs have none.
  int64_t together = int64_t{target.gpu.sms} * plan.schedule.getWarps() * kBand;
  if (rows > 0)
    products *= static_cast<double>(llvm::alignTo(*rows, together)) / static_cast<double>(*rows);
  for (const Sweep &sweep : plan.sweeps.list) {
    SweepWork work(plan, sweep);
    // Rows that aren't whole runs are moved in smaller pieces.
    RowLayout layout = plan.layoutOf(sweep.width);
    double bytes = work.bytes * (layout.width % layout.run == 0 ? 1 : 2);
    rest += bytes / target.costs.streamingRate * kMemoryShare +
            (work.instructions + work.summed * kSumInstructions) * kInstruction * kInstructionShare;
    code += estimateCode(plan, sweep, work);
  }
  bool stalls = code > kMostCode || llvm::any_of(plan.sweeps.list, [](const Sweep &sweep) {
                  return llvm::count_if(sweep.loads, [](RowInput input) {
                           return input.second != Endpoint::Parameter;
                         }) > kMostLoads;
                });
  return std::max(products, products * kTensorShare + rest) * (stalls ? kStalledSlowdown : 1);
}

bool paysToRecompute(ArrayRef<Operation *> ops) {
  // A saved row is written and read, and its memory is worth a little more.
  constexpr double kPassesPerSavedRow = 2.5;
  double gain = 0;
  for (Operation *op : ops) {
    Value result = op->getResult(0);
    // Of a product and the map after it, the gradients need only one.
    double saved = isa<CombineOp>(op) ? rowBytes(result) * kPassesPerSavedRow : 0;
    gain += saved / Costs().streamingRate -
            multiplyAdds(op) * productsFor(getElementTypeOrSelf(result), 3) * kWgmma;
  }
  return gain >= 0;
}

} // namespace gnn
