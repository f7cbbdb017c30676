#include "lib/Analysis/Chains/Sweeps.h"

#include "dialects/GNN/Formula.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace gnn {

Sweeps::Sweeps(ArrayRef<Operation *> ops, int mostProducts, Sharing paysToShare)
    : steps(ops.begin(), ops.end()), mostProducts(mostProducts),
      paysToShare(std::move(paysToShare)) {
  for (Operation *step : steps) {
    if (isa<AggregateOp>(step))
      segmentGraph = getOwnGraph(step);
    if (getOwnGraph(step) && !isTyped && (!graph || !isa<EdgeMapOp>(step)))
      graph = getOwnGraph(step);
    isTyped |= isa<TypedCombineOp>(step);
    if (isa<ProductOp>(step))
      operandRows.insert(getRowInputs(step).front());
    if (step->getNumRegions() == 0)
      continue;
    FormulaShape shape(step);
    Block &formula = step->getRegion(0).front();
    for (Value argument : formula.getArguments())
      formulaWidths[argument] = shape.of(argument);
    for (Operation &op : formula.without_terminator())
      formulaWidths[op.getResult(0)] = shape.of(op.getResult(0));
  }
  for (Operation *step : steps)
    addTasksOf(step);
}

bool Sweeps::isStored(Value tensor) const {
  return llvm::any_of(tensor.getUsers(), [&](Operation *user) { return !steps.contains(user); });
}

llvm::SetVector<RowInput> Sweeps::findInputs() const {
  llvm::SetVector<RowInput> inputs;
  for (const Sweep &sweep : list) {
    for (ProductOp product : sweep.products)
      if (!isInside(product.getFeatures()))
        inputs.insert(getRowInputs(product).front());
    inputs.insert_range(llvm::make_filter_range(
        sweep.loads, [](RowInput input) { return input.second != Endpoint::Parameter; }));
  }
  return inputs;
}

int64_t Sweeps::widthOfValue(Value value) const {
  return isa<TensorType>(value.getType()) ? widthOf(value) : formulaWidths.at(value);
}

RowInput Sweeps::inputOf(BlockArgument argument) const {
  Operation *step = argument.getOwner()->getParentOp();
  auto [tensor, endpoint] = getRowInputs(step)[argument.getArgNumber()];
  auto edges = dyn_cast<EdgeOp>(step);
  bool isTurned = edges && isReversed(edges.getGraph()) != isReversed(graph);
  return {tensor, isTurned ? opposite(endpoint) : endpoint};
}

bool Sweeps::isScalar(Value value) const {
  return widthOfValue(value) == 1 && !value.getType().isInteger() &&
         !matchPattern(value, m_Constant());
}

SmallVector<Value> Sweeps::partsOf(Value value) const {
  Operation *op = value.getDefiningOp();
  if (isa<TensorType>(value.getType())) {
    if (isInside(value) && !isa<ProductOp>(op))
      return {getYielded(value)};
    return {};
  }
  if (!op) {
    Value tensor = inputOf(cast<BlockArgument>(value)).first;
    return isInside(tensor) ? SmallVector<Value>{tensor} : SmallVector<Value>();
  }
  return isa<HeadOp>(op) ? SmallVector<Value>() : llvm::to_vector_of<Value>(op->getOperands());
}

void Sweeps::addTasksOf(Operation *step) {
  using enum Task::Kind;
  Value result = step->getResult(0);
  if (isa<SumRowsOp>(step))
    return add({SumRows, step->getOperand(0), result}, widthOf(result));
  if (auto outer = dyn_cast<OuterOp>(step)) {
    outers.push_back(outer);
    for (Value factor : step->getOperands())
      if (factors.insert(factor))
        add({Factor, factor, {}}, widthOf(factor));
    return;
  }
  if (auto product = dyn_cast<ProductOp>(step)) {
    Value operand = product.getFeatures();
    if (isInside(operand) && !isScalar(operand) && !lifetimes.contains(operand))
      add({Hold, operand, {}}, widthOf(operand));
    if (widthOf(result) == 1)
      add({Total, result, result}, 1);
  } else {
    for (auto head : step->getRegion(0).getOps<HeadOp>())
      add({Total, head.getValue(), head->getResult(0)}, head.getFeatures());
  }
  if (isSoftmax(step))
    add({Aggregate, getYielded(result), result, getYielded(step->getResult(1))}, widthOf(result));
  else if (isa<AggregateOp>(step))
    for (Value reduced : step->getResults())
      add({Aggregate, getYielded(reduced), reduced}, widthOf(reduced));
  else if (isStored(result))
    add({Store, result, result}, widthOf(result));
}

int Sweeps::findEarliest(ArrayRef<Value> values) {
  int earliest = 0;
  llvm::SetVector<Value> pending(llvm::from_range, values);
  for (size_t next = 0; next < pending.size(); ++next) {
    Value part = pending[next];
    auto product = part.getDefiningOp<ProductOp>();
    if (auto total = totalSweeps.find(part); total != totalSweeps.end()) {
      earliest = std::max(earliest, total->second + 1);
    } else if (auto *known = lifetimes.find(part); known != lifetimes.end()) {
      earliest = std::max(earliest, known->second.first);
    } else if (product && isInside(part) && isInside(product.getFeatures())) {
      Value operand = product.getFeatures();
      earliest = std::max(earliest, findEarliest(operand) + !isScalar(operand));
    } else {
      pending.insert_range(partsOf(part));
    }
  }
  return earliest;
}

SmallVector<ProductOp> Sweeps::findNewProducts(ArrayRef<Value> values) const {
  SmallVector<ProductOp> products;
  llvm::SetVector<Value> pending(llvm::from_range, values);
  for (size_t next = 0; next < pending.size(); ++next) {
    Value part = pending[next];
    if (totalSweeps.contains(part) || lifetimes.contains(part))
      continue;
    if (auto product = part.getDefiningOp<ProductOp>(); product && isInside(part))
      products.push_back(product);
    pending.insert_range(partsOf(part));
  }
  return products;
}

void Sweeps::add(Task task, int64_t width) {
  // Each product takes registers for its sums, so any beyond those that fit go first.
  SmallVector<ProductOp> products = findNewProducts(task.getValues());
  for (; std::ssize(products) > mostProducts; products.pop_back())
    add({Task::Kind::Hold, products.back().getResult(), {}}, width);

  auto hasRoom = [&](const Sweep &sweep) {
    SmallVector<ProductOp> all = sweep.products;
    all.append(products);
    return sweep.width == width && std::ssize(all) <= mostProducts &&
           (products.empty() || sweep.products.empty() || paysToShare(all)) &&
           !(task.kind == Task::Kind::Aggregate && sweep.aggregates());
  };
  int earliest = findEarliest(task.getValues());
  int sweep = static_cast<int>(list.size()) - 1;
  while (sweep >= earliest && !hasRoom(list[sweep]))
    --sweep;
  if (sweep < earliest) {
    sweep = static_cast<int>(list.size());
    list.emplace_back().width = width;
  }
  list[sweep].tasks.push_back(task);
  if (task.kind == Task::Kind::Total && task.value == task.result)
    useProduct(task.value.getDefiningOp<ProductOp>(), sweep);
  else
    for (Value value : task.getValues())
      use(value, sweep);
  if (task.kind == Task::Kind::Total)
    totalSweeps[task.result] = sweep;
}

void Sweeps::useProduct(ProductOp product, int sweep) {
  list[sweep].products.push_back(product);
  Value operand = product.getFeatures();
  if (!isInside(operand))
    return;
  if (isScalar(operand))
    list[sweep].scalars.insert(operand);
  else
    lifetimes[operand].last = std::max(lifetimes[operand].last, sweep);
}

void Sweeps::use(Value value, int sweep) {
  if (!list[sweep].used.insert(value))
    return;
  if (isScalar(value))
    return (void)list[sweep].scalars.insert(value);
  if (!isa<TensorType>(value.getType())) {
    auto argument = dyn_cast<BlockArgument>(value);
    if (argument && !isInside(inputOf(argument).first))
      list[sweep].loads.insert(inputOf(argument));
  } else if (!isInside(value)) {
    list[sweep].loads.insert({value, Endpoint::Edge});
  } else if (auto [known, isNew] = lifetimes.insert({value, {sweep, sweep}}); !isNew) {
    known->second.last = std::max(known->second.last, sweep);
    if (known->second.first < sweep)
      list[sweep].earlier.insert(value);
    return;
  } else if (auto product = value.getDefiningOp<ProductOp>()) {
    useProduct(product, sweep);
  }
  for (Value part : partsOf(value))
    use(part, sweep);
}

} // namespace gnn
