#include "lib/Conversion/Chains/Values.h"

#include "dialects/GNN/Formula.h"
#include "lib/Conversion/Chains/Storage.h"
#include "lib/Conversion/Chains/Weights.h"
#include "lib/Conversion/Rows/Tables.h"

namespace gnn {

/// The values that a formula's value is computed from, as far as those that `isLeaf` accepts.
static SmallVector<Value> findLeaves(Value value, function_ref<bool(Value)> isLeaf) {
  SmallVector<Value> leaves;
  llvm::SetVector<Value> pending(llvm::from_range, llvm::ArrayRef(value));
  for (size_t next = 0; next < pending.size(); ++next)
    if (isa<BlockArgument>(pending[next]) || isLeaf(pending[next]))
      leaves.push_back(pending[next]);
    else
      pending.insert_range(pending[next].getDefiningOp()->getOperands());
  return leaves;
}

TurnValues::TurnValues(const Walk &walk) : walk(walk), plan(walk.plan) {
  if (plan.schedule.getProducerWarps() > 0)
    producers.emplace(walk);
  for (Value tensor : plan.parameters) {
    RowLayout layout = plan.layoutOf(tensor);
    Expr vector = parameters[tensor] = sharedArray("vector", f32(), layout.padded);
    for (Expr feature : Loop("feature", threadIndex(), layout.padded, blockThreads())) {
      Expr column = layout.width == layout.padded ? feature : minimum(feature, layout.width - 1);
      vector.store(feature, readParameter(tensor, 0, column));
    }
  }
  auto allocate = [&](Type element, const RowLayout &layout, OwnArrays::Space space) {
    return OwnArrays("held", Run::registerType(element), Run::registersFor(element, layout.run),
                     2 * layout.runs(), space, walk);
  };
  SmallVector<OwnArrays> slots;
  for (const Slot &slot : plan.slots)
    slots.push_back(allocate(slot.element, slot.layout,
                             slot.isShared ? OwnArrays::Space::Shared : OwnArrays::Space::Global));
  for (auto [tensor, holding] : plan.held)
    if (holding.place == Holding::Place::Slot)
      held[tensor] = slots[holding.slot];
    else if (holding.place == Holding::Place::Registers)
      held[tensor] = allocate(getElementTypeOrSelf(tensor), plan.layoutOf(tensor),
                              OwnArrays::Space::Registers);
}

Array TurnValues::scalarOf(Value value) {
  if (Array found = findScalar(value); found.isSet())
    return found;
  bool isTensor = isa<mlir::TensorType>(value.getType());
  if (isTensor || isa<BlockArgument>(value)) {
    auto [tensor, endpoint] = isTensor ? RowInput(value, Endpoint::Edge)
                                       : plan.sweeps.inputOf(cast<BlockArgument>(value));
    Array halves =
        plan.sweeps.isInside(tensor)
            ? scalarOf(isTensor ? getYielded(tensor) : tensor)
            : floats("scalars", 2).fill([&](Expr half) {
                return endpoint == Endpoint::Parameter
                           ? readParameter(tensor, 0, 0)
                           : toFloat(*Matrix("in", tensor).at(walk.rowAt(endpoint, half)));
              });
    return scalars[value] = halves;
  }
  SmallVector<Value> leaves = findLeaves(value, [&](Value part) { return scalars.contains(part); });
  for (Value leaf : leaves)
    scalarOf(leaf);
  Array halves = floats("scalars", 2).fill([&](Expr half) {
    Evaluation formula{walk.edgeAt(half), 0, Expr(), 1};
    for (Value leaf : leaves)
      formula.known[leaf] = findScalar(leaf)[half];
    return formula.evaluate(value);
  });
  return scalars[value] = halves;
}

Run TurnValues::read(RowInput input, Expr run, Expr half, Run::Load load) const {
  auto [tensor, endpoint] = input;
  Type element = getElementTypeOrSelf(tensor);
  RowLayout layout = plan.layoutOf(tensor);
  RunPlace place = walk.placeOf(layout, run);
  if (endpoint == Endpoint::Parameter)
    return {floats("parameters", layout.run).load(parameters.at(tensor) + place.own + place.common),
            f32()};
  if (plan.gathered.contains(input))
    return producers->read(input, run, half);
  if (held.contains(tensor))
    return {held.at(tensor).load(run * 2 + half), element};
  bool isInside = plan.sweeps.isInside(tensor);
  if (isInside && layout.width == 1)
    return Run("values", element, layout.run).fill([&](Expr i) {
      return select(place.feature() + i == 0, findScalar(tensor)[half], 0);
    });
  if (!isInside)
    return readAt(tensor, walk.rowAt(endpoint, half), run, load);
  // A row that doesn't exist wasn't stored.
  Run values("values", element, layout.run, /*zeroed=*/true);
  place.row = walk.rowAt(endpoint, half);
  when(walk.exists(half), [&] {
    accessRun("out", tensor, place, [&](const Matrix &from, const RunPlace &at) {
      values.read(from, at, Run::Load::Plain);
    });
  });
  return values;
}

Run TurnValues::readAt(Value tensor, Expr row, Expr run, Run::Load load) const {
  RowLayout layout = plan.layoutOf(tensor);
  Run values("values", getElementTypeOrSelf(tensor), layout.run,
             /*zeroed=*/layout.width < layout.padded);
  if (LookupOp lookup = findLookupInPlace(tensor))
    row = tableRowOf(lookup, pointerTo("indices", lookup.getIndices())[row]);
  accessRun("in", tensor, walk.placeOf(layout, run, row),
            [&](const Matrix &from, const RunPlace &at) { values.read(from, at, load); });
  return values;
}

void TurnValues::hold(Value tensor, Expr run, Expr half, const Run &values) const {
  if (held.contains(tensor))
    held.at(tensor).store(run * 2 + half, values.registers);
}

Fragments TurnValues::readOperand(Value tensor, Expr block, int count) const {
  RowLayout layout = plan.layoutOf(tensor);
  return toOperand(tensor, count, [&](Expr run, Expr half) {
    return read({tensor, plan.sweeps.operandRows.at(tensor)},
                block * (count * layout.depth / layout.stride()) + run, half);
  });
}

Fragments TurnValues::toOperand(Value tensor, int blocks,
                                function_ref<Run(Expr, Expr)> runOf) const {
  RowLayout layout = plan.layoutOf(tensor);
  int runs = blocks * layout.depth / layout.stride(), pairs = layout.run / 2;
  // A register has two adjacent features, and the two rows' registers alternate.
  int pairSize = Run::registersFor(plan.element, 2);
  Array arranged("operand", Run::registerType(plan.element), runs * pairs * 2 * pairSize);
  for (Expr run : unrolled("run", runs))
    for (Expr half : unrolled("half", 2)) {
      Array own = runOf(run, half).registers;
      for (Expr i : unrolled("i", own.size))
        arranged.store(((run * pairs + i / pairSize) * 2 + half) * pairSize + i % pairSize, own[i]);
    }
  if (plan.terms == 1)
    return {arranged, plan.element};
  return Fragments(f32(), arranged.size / 2, plan.terms).splitAny(arranged);
}

Run RunValues::sumsOf(Value product) const {
  RegisterTile sums = chunk.products.at(product);
  return Run("products", f32(), layout.run).fill([&](Expr i) {
    return sums.inRow(half, runInChunk * layout.run + i);
  });
}

Run RunValues::compute(Value tensor) {
  Run values = tensor.getDefiningOp<ProductOp>() ? sumsOf(tensor) : of(getYielded(tensor));
  if (!turn.plan.held.contains(tensor) && !turn.plan.sweeps.isStored(tensor) &&
      llvm::none_of(tensor.getUsers(), rounds))
    return values;
  // Every reader gets the same bits. Padding is 0, since it may be multiplied by a weight's.
  Run rounded = Run("rounded", getElementTypeOrSelf(tensor), layout.run).fill([&](Expr i) {
    return select(isInRow(i), values(i), 0);
  });
  turn.hold(tensor, run, half, rounded);
  return rounded;
}

Run RunValues::ofTensor(RowInput input) {
  if (known.contains(input))
    return known.at(input);
  const Sweeps &sweeps = turn.plan.sweeps;
  Run values;
  int rows = turn.plan.countDistinctRows(input);
  if (chunk.loaded.contains(input))
    values = chunk.loaded.lookup(input).part(runInChunk * rows + half % rows, layout.run);
  else if (sweeps.isInside(input.first) && sweeps.lifetimes.lookup(input.first).first == sweep)
    values = compute(input.first);
  else
    values = turn.read(input, run, half);
  return known[input] = values;
}

Run RunValues::of(Value value) {
  const Sweeps &sweeps = turn.plan.sweeps;
  auto isScalar = [&](Value part) { return sweeps.isScalar(part); };
  if (isa<mlir::TensorType>(value.getType()) && !isScalar(value))
    return ofTensor({value, Endpoint::Edge});
  if (isa<BlockArgument>(value) && !isScalar(value))
    return ofTensor(sweeps.inputOf(cast<BlockArgument>(value)));
  Operation *step = value.getParentBlock()->getParentOp();
  bool mayApproximate = !isa<mlir::TensorType>(value.getType()) && !rounds(step);
  bool isNarrow = mayApproximate && llvm::none_of(step->getResultTypes(), [](Type type) {
                    return getElementTypeOrSelf(type).isF32();
                  });
  SmallVector<std::pair<Value, Run>> leaves;
  for (Value leaf : findLeaves(value, isScalar))
    leaves.emplace_back(leaf, isScalar(leaf) ? Run() : of(leaf));
  return Run("results", f32(), layout.run).fill([&](Expr i) {
    Evaluation formula{turn.walk.edgeAt(half), 0,       turn.walk.featureOf(layout, run) + i, 1,
                       mayApproximate,         isNarrow};
    for (auto [leaf, values] : leaves)
      formula.known[leaf] = isScalar(leaf) ? turn.findScalar(leaf)[half] : values(i);
    return formula.evaluate(value);
  });
}

} // namespace gnn
