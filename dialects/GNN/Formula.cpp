#include "dialects/GNN/Formula.h"

#include "dialects/GNN/Verifiers.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/Support/FormatVariadic.h"

#include <set>

using namespace mlir;

namespace gnn {

OperandRange getFormulaInputs(Operation *op) {
  auto edges = dyn_cast<EdgeOp>(op);
  return edges ? edges.getInputs() : op->getOperands();
}

SmallVector<Value> getYieldedResults(Operation *op) {
  SmallVector<Value> results(op->getResults());
  if (isSoftmax(op) && results.size() > 2)
    results.erase(results.begin() + 2);
  return results;
}

/// The numbers of heads that head sums and a softmax give. Unlike a tensor's width, 1 counts.
static std::set<int64_t> findJoinedHeads(Operation *op) {
  std::set<int64_t> heads;
  for (auto sum : op->getRegion(0).getOps<HeadOp>())
    heads.insert(sum.getHeads());
  if (isSoftmax(op))
    heads.insert(widthOf(op->getResult(1)));
  return heads;
}

FormulaShape::FormulaShape(Operation *op) {
  Block &formula = op->getRegion(0).front();
  std::set<int64_t> named;
  for (auto [element, input] : llvm::zip(formula.getArguments(), getFormulaInputs(op)))
    named.insert(widths[element] = widthOf(input));
  for (Value result : op->getResults())
    named.insert(widthOf(result));
  std::set<int64_t> summed;
  for (Operation &step : formula.without_terminator()) {
    int64_t own = 1;
    for (Value operand : step.getOperands())
      own = std::max(own, of(operand));
    if (auto sum = dyn_cast<HeadOp>(step)) {
      summed.insert(int64_t{sum.getHeads()} * sum.getFeatures());
      own = sum.getHeads();
    } else if (auto random = dyn_cast<RandomOp>(step)) {
      own = random.getWidth();
    }
    named.insert(widths[step.getResult(0)] = own);
  }
  named.insert(summed.begin(), summed.end());
  width = *named.rbegin();
  sumsHeads = !summed.empty();

  std::set<int64_t> headCounts = findJoinedHeads(op);
  joinsFeatures = !headCounts.empty();
  for (int64_t count : named)
    if (count != 1 && count != width)
      headCounts.insert(count);
  if (!headCounts.empty())
    heads = *headCounts.begin();
  if (headCounts.size() > 1)
    conflict = llvm::formatv("has both {0} and {1} values for a row of {2} features, but a formula "
                             "has one number of heads",
                             heads, *headCounts.rbegin(), width);
  else if (width % heads != 0)
    conflict = llvm::formatv("has {0} values for a row of {1} features, which they don't divide",
                             heads, width);
  else if (!summed.empty() && *summed.begin() != width)
    conflict = llvm::formatv("sums the heads of {0} features, but its formula has {1}",
                             *summed.begin(), width);
  else if (isSoftmax(op) && widthOf(op->getResult(0)) < heads)
    conflict = llvm::formatv("has scores for {0} heads, but its result has one column", heads);
  for (auto [yielded, result] : llvm::zip(formula.back().getOperands(), getYieldedResults(op)))
    if (conflict.empty() && of(yielded) > widthOf(result))
      conflict = llvm::formatv("yields {0} values a row, but the result has {1} columns",
                               of(yielded), widthOf(result));
}

FormulaShape FormulaShape::withFeaturesApart() const {
  FormulaShape shape = *this;
  if (heads > 1 && heads == width && !sumsHeads) {
    shape.heads = 1;
    shape.joinsFeatures = false;
  }
  return shape;
}

static bool isFormulaOp(Operation &op) {
  using namespace arith;
  using namespace math;
  return isa<YieldOp, HeadOp, IsLoopOp, RandomOp, SigmoidOp, SoftplusOp, DetachOp, gnn::RoundOp,
             ConstantOp, AddFOp, SubFOp, MulFOp, DivFOp, NegFOp, MaximumFOp, MinimumFOp, MaxNumFOp,
             MinNumFOp, CmpFOp, SelectOp, AndIOp, OrIOp, XOrIOp, AbsFOp, ExpOp, Exp2Op, ExpM1Op,
             LogOp, Log2Op, Log1pOp, SqrtOp, RsqrtOp, TanhOp, ErfOp, SinOp, CosOp, TanOp, AsinOp,
             AcosOp, AtanOp, Atan2Op, SinhOp, CoshOp, AsinhOp, AcoshOp, AtanhOp, PowFOp, FloorOp,
             CeilOp, FmaOp, CopySignOp>(op);
}

LogicalResult verifyFormula(Operation *op) {
  Block &formula = op->getRegion(0).front();
  size_t inputCount = getFormulaInputs(op).size();
  if (formula.getNumArguments() != inputCount ||
      !llvm::all_of(formula.getArgumentTypes(), [](Type type) { return type.isF32(); }))
    return op->emitOpError("region needs one f32 argument for each of ") << inputCount << " inputs";
  if (formula.empty() || !isa<YieldOp>(formula.back()))
    return op->emitOpError("region must end in gnn.yield");
  if (size_t wanted = getYieldedResults(op).size(); formula.back().getNumOperands() != wanted)
    return op->emitOpError("yields ")
           << formula.back().getNumOperands() << " values, but needs " << wanted;
  for (Operation &step : formula) {
    if (!isFormulaOp(step))
      return step.emitOpError("is not supported inside ") << op->getName();
    for (Type type : step.getResultTypes())
      if (!type.isF32() && !type.isSignlessInteger(1))
        return step.emitOpError("gives ") << type << ", but formulas compute in f32 and i1";
    // Dominance and isolation are verified only later.
    for (Value operand : step.getOperands())
      if (Operation *maker = operand.getDefiningOp();
          operand.getParentBlock() != &formula || (maker && !maker->isBeforeInBlock(&step)))
        return step.emitOpError("uses a value that is not defined earlier in its formula");
  }
  FormulaShape shape(op);
  return shape.getConflict().empty() ? success() : op->emitOpError(shape.getConflict());
}

LogicalResult RandomOp::verify() {
  auto element = dyn_cast<BlockArgument>(getSeed());
  OperandRange inputs = getFormulaInputs((*this)->getParentOp());
  if (!element || element.getArgNumber() >= inputs.size() ||
      inputs[element.getArgNumber()].getType() != RankedTensorType::get({1}, getType()))
    return emitOpError("needs the element of a tensor<1xf32> parameter as its seed");
  return success();
}

} // namespace gnn
