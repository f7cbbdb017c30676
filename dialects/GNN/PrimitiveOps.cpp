#include "dialects/GNN/Verifiers.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace gnn {

static bool isFormulaOp(Operation &op) {
  using namespace arith;
  using namespace math;
  return isa<YieldOp, ConstantOp, AddFOp, SubFOp, MulFOp, DivFOp, NegFOp, MaximumFOp, MinimumFOp,
             MaxNumFOp, MinNumFOp, CmpFOp, SelectOp, AndIOp, OrIOp, XOrIOp, AbsFOp, ExpOp, Exp2Op,
             ExpM1Op, LogOp, Log2Op, Log1pOp, SqrtOp, RsqrtOp, TanhOp, ErfOp, SinOp, CosOp, PowFOp,
             FloorOp, CeilOp, FmaOp, CopySignOp>(op);
}

/// Checks a region that computes one element from one element of each input.
static LogicalResult verifyFormula(Operation *op, Block &formula, size_t inputCount) {
  if (formula.getNumArguments() != inputCount ||
      !llvm::all_of(formula.getArgumentTypes(), [](Type type) { return type.isF32(); }))
    return op->emitOpError("region needs one f32 argument for each of ") << inputCount << " inputs";
  if (formula.empty() || !isa<YieldOp>(formula.back()))
    return op->emitOpError("region must end in gnn.yield");
  for (Operation &step : formula) {
    if (!isFormulaOp(step))
      return step.emitOpError("is not supported inside ") << op->getName();
    for (Type type : step.getResultTypes())
      if (!type.isF32() && !type.isSignlessInteger(1))
        return step.emitOpError("gives ") << type << ", but formulas compute in f32 and i1";
  }
  return success();
}

Value inlineFormula(OpBuilder &builder, Block &formula, ValueRange elements) {
  IRMapping mapping;
  mapping.map(formula.getArguments(), elements);
  for (Operation &step : formula.without_terminator())
    builder.clone(step, mapping);
  return mapping.lookup(formula.getTerminator()->getOperand(0));
}

static LogicalResult verifyInputWidths(Operation *op, ValueRange inputs, Value result) {
  for (auto [index, input] : llvm::enumerate(inputs)) {
    auto type = cast<RankedTensorType>(input.getType());
    bool hasValuePerRow = type.getRank() == 1 && hasDynamicRows(type);
    if (!hasValuePerRow && widthOf(input) != widthOf(result))
      return op->emitOpError("input ") << index << " has " << widthOf(input)
                                       << " columns, but the result has " << widthOf(result);
  }
  return success();
}

LogicalResult verifyProduct(Operation *op, Value features, Value weight, Value result) {
  auto weightType = cast<RankedTensorType>(weight.getType());
  if (widthOf(weight) != widthOf(features))
    return op->emitOpError("weight has ") << widthOf(weight) << " columns, but the features have "
                                          << widthOf(features) << "; a weight is [out, in]";
  if (weightType.getDimSize(0) != widthOf(result))
    return op->emitOpError("weight has ")
           << weightType.getDimSize(0) << " rows, but the result has " << widthOf(result)
           << " columns";
  for (Value other : {features, result})
    if (getElementTypeOrSelf(other) != weightType.getElementType())
      return op->emitOpError("weight is ")
             << weightType.getElementType() << ", but the "
             << (other == result ? "result is " : "features are ") << getElementTypeOrSelf(other);
  return success();
}

LogicalResult CombineOp::verify() {
  return verifyProduct(*this, getFeatures(), getWeight(), getResult());
}

LogicalResult SelfLoopsOp::verify() {
  if (getGraph().getDefiningOp<SelfLoopsOp>())
    return emitOpError("is given a graph that has its self loops already");
  return success();
}

Endpoint AggregateOp::getEndpoint(unsigned input) {
  return cast<EndpointAttr>(getEndpoints()[input]).getValue();
}

bool AggregateOp::hasInput(Endpoint endpoint) {
  return llvm::is_contained(getEndpoints(), EndpointAttr::get(getContext(), endpoint));
}

SparseProduct AggregateOp::matchProduct() {
  auto inputAt = [&](Value value, Endpoint endpoint) -> Value {
    auto element = dyn_cast<BlockArgument>(value);
    return element && getEndpoint(element.getArgNumber()) == endpoint
               ? getInputs()[element.getArgNumber()]
               : nullptr;
  };
  Value message = getBody()->getTerminator()->getOperand(0);
  auto product = message.getDefiningOp<arith::MulFOp>();
  auto featuresAt = [&](Value value) -> Value {
    Value source = inputAt(value, Endpoint::Source);
    bool fillsResult =
        source && cast<ShapedType>(source.getType()).getShape() == getType().getShape();
    return fillsResult ? source : nullptr;
  };
  if (getInputs().size() != (product ? 2 : 1))
    return {};
  if (!product)
    return {featuresAt(message), nullptr};
  for (unsigned side : {0, 1})
    if (Value weights = inputAt(product.getOperand(side), Endpoint::Edge))
      return {featuresAt(product.getOperand(1 - side)), weights};
  return {};
}

StringRef getTilingObstacle(const SparseProduct &product) {
  auto rankOf = [](Value tensor) { return cast<RankedTensorType>(tensor.getType()).getRank(); };
  if (!product.features || rankOf(product.features) != 2 ||
      (product.weights && rankOf(product.weights) != 1))
    return "the message is not a source's row of features, alone or times an edge's weight";
  if (product.weights &&
      getElementTypeOrSelf(product.weights) != getElementTypeOrSelf(product.features))
    return "the weights and the features differ in type";
  return "";
}

LogicalResult AggregateOp::verify() {
  if (getEndpoints().size() != getInputs().size())
    return emitOpError("has ") << getInputs().size() << " inputs, but " << getEndpoints().size()
                               << " endpoints";
  if (getScheduleAttr() && isa<TilesType>(getGraph().getType()))
    return emitOpError("takes its schedule from the condensed graph, and can't have another");
  return verifyInputWidths(*this, getInputs(), getResult());
}

LogicalResult AggregateOp::verifyRegions() {
  if (failed(verifyFormula(*this, *getBody(), getInputs().size())))
    return failure();
  bool isTiled =
      isa<TilesType>(getGraph().getType()) || isa_and_present<TilingAttr>(getScheduleAttr());
  if (StringRef obstacle = getTilingObstacle(matchProduct()); isTiled && !obstacle.empty())
    return emitOpError("can't run on tiles: ") << obstacle;
  return success();
}

LogicalResult MapOp::verify() {
  if (llvm::none_of(getInputs().getTypes(),
                    [](Type type) { return hasDynamicRows(cast<RankedTensorType>(type)); }))
    return emitOpError("needs an input with a row per node or edge");
  return verifyInputWidths(*this, getInputs(), getResult());
}

LogicalResult MapOp::verifyRegions() {
  return verifyFormula(*this, *getBody(), getInputs().size());
}

} // namespace gnn
