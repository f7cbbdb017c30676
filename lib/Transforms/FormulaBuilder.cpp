#include "lib/Transforms/FormulaBuilder.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/SmallVectorExtras.h"

using namespace mlir;

namespace gnn {

RankedTensorType getF32Rows(MLIRContext *context, int64_t width) {
  std::array shape{ShapedType::kDynamic, width};
  return RankedTensorType::get(ArrayRef(shape).drop_back(width == 1), Float32Type::get(context));
}

RankedTensorType getF32Type(Value tensor) {
  auto type = cast<RankedTensorType>(tensor.getType());
  return RankedTensorType::get(type.getShape(), Float32Type::get(type.getContext()));
}

std::optional<FormulaInput> Term::input() const {
  if (auto element = dyn_cast<BlockArgument>(value))
    return owner->inputs[element.getArgNumber()];
  return std::nullopt;
}

std::optional<float> Term::constant() const {
  if (FloatAttr number; matchPattern(value, m_Constant(&number)))
    return number.getValue().convertToFloat();
  return std::nullopt;
}

int64_t Term::width() const { return owner->widths.at(value); }

FormulaBuilder::FormulaBuilder(ImplicitLocOpBuilder &builder)
    : outside(builder), inside(builder.getLoc(), builder.getContext()) {
  inside.setInsertionPointToEnd(&scratch);
}

Term FormulaBuilder::read(Value tensor, Endpoint endpoint) {
  if (isParameter(cast<RankedTensorType>(tensor.getType())))
    endpoint = Endpoint::Parameter;
  for (auto [input, element] : llvm::zip(inputs, scratch.getArguments()))
    if (input.tensor == tensor && input.endpoint == endpoint)
      return {this, element};
  inputs.push_back({tensor, endpoint});
  Value element = scratch.addArgument(inside.getF32Type(), inside.getLoc());
  widths[element] = widthOf(tensor);
  return {this, element};
}

Term FormulaBuilder::number(float value) {
  return keepOnce(arith::ConstantOp::create(inside, inside.getF32FloatAttr(value)));
}

Term FormulaBuilder::keepOnce(Operation *step) {
  auto instead = [&](Value value) {
    step->erase();
    return Term{this, value};
  };
  if (isa<arith::MulFOp>(step))
    for (unsigned side : {0, 1})
      if (matchPattern(step->getOperand(side), m_OneFloat()))
        return instead(step->getOperand(1 - side));
  size_t hash = OperationEquivalence::computeHash(step, OperationEquivalence::directHashValue,
                                                  OperationEquivalence::ignoreHashValue,
                                                  OperationEquivalence::IgnoreLocations);
  for (auto [_, earlier] : llvm::make_range(stepsByHash.equal_range(hash)))
    if (OperationEquivalence::isEquivalentTo(earlier, step, OperationEquivalence::exactValueMatch,
                                             nullptr, OperationEquivalence::IgnoreLocations))
      return instead(earlier->getResult(0));
  stepsByHash.emplace(hash, step);

  int64_t width = 1;
  for (Value operand : step->getOperands())
    width = std::max(width, widths.at(operand));
  if (auto sum = dyn_cast<HeadOp>(step))
    width = sum.getHeads();
  else if (auto random = dyn_cast<RandomOp>(step))
    width = random.getWidth();
  widths[step->getResult(0)] = width;
  return {this, step->getResult(0)};
}

Term FormulaBuilder::clone(Operation *step, ArrayRef<Term> operands) {
  Operation *copy = inside.clone(*step);
  copy->setOperands(llvm::map_to_vector(operands, [](Term term) { return term.value; }));
  return keepOnce(copy);
}

SmallVector<Term> FormulaBuilder::inlineOp(Operation *op, Reader reader) {
  Block &formula = op->getRegion(0).front();
  auto edges = dyn_cast<EdgeOp>(op);
  DenseMap<Value, Term> terms;
  for (auto [index, tensor] : llvm::enumerate(getFormulaInputs(op))) {
    Endpoint endpoint = edges ? edges.getEndpoint(index) : Endpoint::Destination;
    terms[formula.getArgument(index)] =
        reader ? reader({tensor, endpoint}) : read(tensor, endpoint);
  }
  auto operandsOf = [&](Operation &step) {
    return llvm::map_to_vector(step.getOperands(), [&](Value value) { return terms.at(value); });
  };
  for (Operation &step : formula.without_terminator()) {
    Term term = clone(&step, operandsOf(step));
    terms[step.getResult(0)] = term;
  }
  return operandsOf(formula.back());
}

static void addSlice(Value value, llvm::SetVector<Value> &slice) {
  if (slice.contains(value))
    return;
  if (Operation *step = value.getDefiningOp())
    for (Value operand : step->getOperands())
      addSlice(operand, slice);
  slice.insert(value);
}

SmallVector<Term> FormulaBuilder::slice(ArrayRef<Term> terms) {
  llvm::SetVector<Value> values;
  for (Term term : terms)
    addSlice(term.value, values);
  return llvm::map_to_vector(values, [&](Value value) { return Term{this, value}; });
}

Term FormulaBuilder::substitute(Term term, llvm::function_ref<Term(Term)> change) {
  DenseMap<Value, Term> copies;
  auto copyOf = [&](Value value) { return copies.at(value); };
  for (Term part : slice(term)) {
    Term copy = change(part);
    if (!copy)
      copy = part.op() ? clone(part.op(), llvm::map_to_vector(part.op()->getOperands(), copyOf))
                       : part;
    copies[part.value] = copy;
  }
  return copyOf(term.value);
}

SmallVector<Term> FormulaBuilder::findElements(ArrayRef<Term> yielded) {
  return llvm::filter_to_vector(slice(yielded), [](Term term) { return !term.op(); });
}

void FormulaBuilder::fill(Operation *op, ArrayRef<Term> elements, ArrayRef<Term> yielded) {
  OpBuilder builder(op->getContext());
  Block *formula = builder.createBlock(&op->getRegion(0));
  IRMapping copies;
  for (Term element : elements)
    copies.map(element.value, formula->addArgument(builder.getF32Type(), op->getLoc()));
  for (Term term : slice(yielded))
    if (term.op())
      builder.clone(*term.op(), copies);
  YieldOp::create(builder, op->getLoc(), llvm::map_to_vector(yielded, [&](Term term) {
                    return copies.lookup(term.value);
                  }));
}

static SmallVector<Value> getTensors(ArrayRef<Term> elements) {
  return llvm::map_to_vector(elements, [](Term element) { return element.input()->tensor; });
}

static ArrayAttr getEndpoints(Builder &builder, ArrayRef<Term> elements) {
  return builder.getArrayAttr(llvm::map_to_vector(elements, [&](Term element) -> Attribute {
    return builder.getAttr<EndpointAttr>(element.input()->endpoint);
  }));
}

MapOp FormulaBuilder::map(Type type, Term yielded) {
  auto result = cast<RankedTensorType>(type);
  auto sharesRows = [&](Value tensor) {
    auto input = cast<RankedTensorType>(tensor.getType());
    return hasDynamicRows(result) ? hasDynamicRows(input) : input.getRank() == result.getRank();
  };
  SmallVector<Term> elements = findElements(yielded);
  if (llvm::none_of(getTensors(elements), sharesRows)) {
    auto *rows =
        llvm::find_if(inputs, [&](FormulaInput input) { return sharesRows(input.tensor); });
    assert(rows != inputs.end() && "nothing says what the map's rows count");
    elements.push_back(read(rows->tensor, rows->endpoint));
  }
  auto op = MapOp::create(outside, type, getTensors(elements));
  fill(op, elements, yielded);
  return op;
}

EdgeMapOp FormulaBuilder::edgeMap(Value graph, Type type, Term yielded) {
  SmallVector<Term> elements = findElements(yielded);
  auto op = EdgeMapOp::create(outside, type, graph, getTensors(elements),
                              getEndpoints(outside, elements), nullptr);
  fill(op, elements, yielded);
  return op;
}

AggregateOp FormulaBuilder::aggregate(const ReductionForm &reduction, TypeRange types,
                                      ArrayRef<Term> yielded) {
  SmallVector<Term> elements = findElements(yielded);
  auto op = AggregateOp::create(outside, types, reduction.reducer, reduction.graph,
                                getTensors(elements), getEndpoints(outside, elements),
                                reduction.rowScale, reduction.columnScale, nullptr);
  fill(op, elements, yielded);
  return op;
}

Operation *FormulaBuilder::rebuild(Operation *op, ArrayRef<Term> yielded) {
  if (auto original = dyn_cast<AggregateOp>(op))
    return aggregate(ReductionForm::of(original), op->getResultTypes(), yielded);
  if (auto original = dyn_cast<EdgeMapOp>(op))
    return edgeMap(original.getGraph(), original.getType(), yielded.front());
  return map(op->getResult(0).getType(), yielded.front());
}

} // namespace gnn
