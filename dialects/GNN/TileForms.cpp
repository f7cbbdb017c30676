#include "dialects/GNN/TileForms.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;

namespace gnn {

constexpr StringLiteral kMixedTypes = "its rows of features don't share a type";

bool dependsOn(Value value, function_ref<bool(Value)> matches) {
  llvm::SetVector<Value> reached;
  reached.insert(value);
  for (size_t i = 0; i < reached.size(); ++i)
    if (Operation *op = reached[i].getDefiningOp())
      reached.insert_range(op->getOperands());
  return llvm::any_of(reached, matches);
}

/// Collects the whole rows that `value` multiplies, if it is such a product times per-head factors.
static bool findFactors(const FormulaShape &shape, Value value,
                        SmallVectorImpl<BlockArgument> &rows) {
  if (!shape.isWide(value))
    return true;
  if (auto input = dyn_cast<BlockArgument>(value)) {
    rows.push_back(input);
    return rows.size() <= 2;
  }
  Operation *op = value.getDefiningOp();
  auto findIn = [&](Value operand) { return findFactors(shape, operand, rows); };
  if (isa<arith::MulFOp, arith::NegFOp>(op))
    return llvm::all_of(op->getOperands(), findIn);
  if (auto quotient = dyn_cast<arith::DivFOp>(op))
    return !shape.isWide(quotient.getRhs()) && findIn(quotient.getLhs());
  auto choice = dyn_cast<arith::SelectOp>(op);
  if (!choice || shape.isWide(choice.getCondition()))
    return false;
  if (matchPattern(choice.getTrueValue(), m_AnyZeroFloat()))
    return findIn(choice.getFalseValue());
  return matchPattern(choice.getFalseValue(), m_AnyZeroFloat()) && findIn(choice.getTrueValue());
}

/// The other factor, if `leak` is a multiple of `value`.
static Value matchLeak(Value leak, Value value) {
  auto product = leak.getDefiningOp<arith::MulFOp>();
  for (unsigned side : {0, 1})
    if (product && product.getOperand(side) == value)
      return product.getOperand(1 - side);
  return nullptr;
}

/// The operand and slope of a leaky ReLU, written as a maximum or a choice. Anything else is its
/// own operand, with no slope.
static std::pair<Value, Value> matchLeakyRelu(Value result) {
  using enum arith::CmpFPredicate;
  Operation *op = result.getDefiningOp();
  auto choice = dyn_cast_if_present<arith::SelectOp>(op);
  auto test = choice ? choice.getCondition().getDefiningOp<arith::CmpFOp>() : nullptr;
  if (!test && !isa_and_present<arith::MaximumFOp, arith::MaxNumFOp>(op))
    return {result, nullptr};
  OperandRange sides = op->getOperands().take_back(2);
  for (unsigned side : {0, 1}) {
    bool picksPositive =
        !test || (test.getLhs() == sides[side] && matchPattern(test.getRhs(), m_AnyZeroFloat()) &&
                  (side == 0 ? llvm::is_contained({OGT, OGE}, test.getPredicate())
                             : llvm::is_contained({OLT, OLE}, test.getPredicate())));
    if (Value slope = matchLeak(sides[1 - side], sides[side]); slope && picksPositive)
      return {sides[side], slope};
  }
  return {result, nullptr};
}

bool ScoreForm::isSlope(Value factor) const {
  if (auto input = dyn_cast<BlockArgument>(factor))
    return endpointOf(input) == Endpoint::Parameter && shape.of(input) == 1;
  APFloat slope(0.0F);
  return matchPattern(factor, m_ConstantFloat(&slope)) && slope.convertToFloat() >= 0 &&
         slope.convertToFloat() <= 1;
}

std::optional<AdditiveScore> ScoreForm::matchAdditive() const {
  auto [operand, slope] = matchLeakyRelu(score);
  auto sum = operand.getDefiningOp<arith::AddFOp>();
  auto sources = narrowInputs(Endpoint::Source);
  auto destinations = narrowInputs(Endpoint::Destination);
  if (!sum || (slope && !isSlope(slope)) || key || hasFactor() || messages.size() > 1 ||
      sources.size() != 1 || destinations.size() != 1 ||
      !llvm::is_contained(sum->getOperands(), sources.front()) ||
      !llvm::is_contained(sum->getOperands(), destinations.front()))
    return std::nullopt;
  return AdditiveScore{sources.front(), destinations.front(), slope};
}

std::optional<ScoreForm> ScoreForm::match(EdgeOp op) {
  auto sum = dyn_cast<AggregateOp>(*op);
  if (sum && !isSoftmax(op) &&
      (!isLinear(sum.getReducer()) || sum.getOtherReducers() || sum.matchProduct().features))
    return std::nullopt;
  ScoreForm form(op);
  form.obstacle = form.analyze();
  return form;
}

StringRef ScoreForm::analyzeMessages() {
  constexpr size_t kMostMessages = 4;
  auto isWideOnEdges = [&](BlockArgument input) {
    return shape.isWide(input) && endpointOf(input) == Endpoint::Edge;
  };
  if (cast<AggregateOp>(*op).getColumnScale())
    return "it has a column scale, but is no sparse product";
  for (auto [index, message, result] :
       llvm::enumerate(op.getFormula().back().getOperands(), getYieldedResults(op))) {
    if (isSoftmax(op) && index == 1)
      continue;
    messages.push_back(message);
    if (!shape.isWide(message) && widthOf(result) == shape.heads && (key || value))
      continue;
    if (!shape.isWide(message) && messages.size() == 1 && op->getNumResults() > 1 && !isSoftmax(op))
      return "its first message is no whole row, and it has no dot product";
    SmallVector<BlockArgument> rows;
    if (!findFactors(shape, message, rows) || rows.size() != 1 ||
        endpointOf(rows.front()) != Endpoint::Source ||
        dependsOn(message, [](Value used) { return used.getDefiningOp<HeadSumOp>(); }))
      return "the message is not a source's row, alone or times factors that have no dot product";
    if (value && value != rows.front())
      return "its messages are the rows of several tensors";
    value = rows.front();
    if (getElementTypeOrSelf(result) != element())
      return kMixedTypes;
  }
  if (!isSoftmax(op) && llvm::any_of(op.getFormula().getArguments(), isWideOnEdges))
    return "it takes a whole row for each edge";
  return messages.size() > kMostMessages ? "it has more than four messages" : "";
}

StringRef ScoreForm::analyze() {
  constexpr int64_t kWidestHead = 128;
  bool isMap = isa<EdgeMapOp>(*op);
  if (isMap || isSoftmax(op))
    score = op.getFormula().back().getOperand(isMap ? 0 : 1);
  auto dots = op.getFormula().getOps<HeadSumOp>();
  if (isMap && (dots.empty() || widthOf(op->getResult(0)) != shape.heads))
    return "the result is not a dot product's, with one value for each head";
  if (!op.getFormula().getOps<HeadPeakOp>().empty())
    return "the formula has a gnn.head_peak";
  if (shape.headWidth() % 8 != 0 || shape.headWidth() > kWidestHead)
    return "a head's width is not a multiple of 8, up to 128";

  if (!dots.empty()) {
    SmallVector<BlockArgument> rows;
    if (llvm::hasSingleElement(dots) && findFactors(shape, (*dots.begin()).getValue(), rows))
      for (BlockArgument row : rows)
        if (endpointOf(row) == Endpoint::Source || endpointOf(row) == Endpoint::Destination)
          (endpointOf(row) == Endpoint::Source ? key : query) = row;
    if (!query || !key)
      return "the formula's head sums are not one dot product of a destination and a source";
  }
  if (StringRef found = isMap ? "" : analyzeMessages(); !found.empty())
    return found;
  if (isSoftmax(op) && !element().isF32())
    additive = matchAdditive();
  for (BlockArgument rows : {query, value})
    if (rows && getElementTypeOrSelf(tensorOf(rows)) != element())
      return kMixedTypes;
  return "";
}

Value ScoreForm::tensorOf(BlockArgument input) const {
  return EdgeOp(op).getInputs()[input.getArgNumber()];
}

Endpoint ScoreForm::endpointOf(BlockArgument input) const {
  return EdgeOp(op).getEndpoint(input.getArgNumber());
}

SmallVector<BlockArgument> ScoreForm::narrowInputs(Endpoint endpoint) const {
  SmallVector<BlockArgument> inputs;
  for (BlockArgument input : EdgeOp(op).getFormula().getArguments())
    if (endpointOf(input) == endpoint && !shape.isWide(input) && !input.use_empty())
      inputs.push_back(input);
  return inputs;
}

SmallVector<Value> ScoreForm::stagedTensors() const {
  SmallVector<Value> tensors;
  for (BlockArgument input : {key, value})
    if (input && !llvm::is_contained(tensors, tensorOf(input)))
      tensors.push_back(tensorOf(input));
  return tensors;
}

Type ScoreForm::element() const { return getElementTypeOrSelf(tensorOf(key ? key : value)); }

bool ScoreForm::needsEdgeIds() const {
  return !narrowInputs(Endpoint::Edge).empty() ||
         !EdgeOp(op).getFormula().getOps<RandomOp>().empty();
}

StringRef getSkippingObstacle(const ScoreForm &form) {
  if (form.key)
    return "its scores have a dot product";
  bool fits = isSoftmax(form.op) && form.messages.size() == 1 && !form.element().isF32();
  return fits ? "" : "it is no softmax of one 16-bit message";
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

StringRef getTilingObstacle(EdgeOp op) {
  if (!hasTensorCores(op))
    return kNoTensorCores;
  if (std::optional<ScoreForm> form = ScoreForm::match(op))
    return form->obstacle;
  return getTilingObstacle(cast<AggregateOp>(*op).matchProduct());
}

} // namespace gnn
