#include "lib/Transforms/Recompute.h"

#include "lib/Analysis/Chains/Legality.h"
#include "lib/Analysis/Chains/Times.h"
#include "lib/Analysis/Epilogues.h"
#include "lib/Transforms/Fuse.h"
#include "lib/Transforms/FuseChains.h"
#include "lib/Transforms/Gradients.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/SmallVectorExtras.h"

using namespace mlir;

namespace gnn {
namespace {

/// The rows that a map keeps where a node has edges, and the graph that it counts those in.
struct Guard {
  Value rows, graph;
};

std::optional<Guard> matchGuard(Value tensor) {
  auto map = tensor.getDefiningOp<MapOp>();
  auto degree =
      map && map->getNumOperands() == 2 ? map->getOperand(0).getDefiningOp<DegreeOp>() : nullptr;
  if (!degree || map->getOperand(1).getType() != tensor.getType())
    return std::nullopt;
  ImplicitLocOpBuilder builder(map.getLoc(), map);
  FormulaBuilder formula(builder);
  Term hasEdges = compare(formula.read(degree), Predicate::OGT, 0.0);
  if (formula.inlineOp(map).front() != select(hasEdges, formula.read(map->getOperand(1)), 0.0))
    return std::nullopt;
  return Guard{map->getOperand(1), degree.getGraph()};
}

/// Whether every user reads it only at the destinations of that graph's edges.
bool isReadOnlyByEdges(Value tensor, Value graph) {
  return llvm::all_of(tensor.getUsers(), [&](Operation *user) {
    auto edges = dyn_cast<EdgeOp>(user);
    if (!edges || getSelfLoops(edges.getGraph()) ||
        getBaseGraph(edges.getGraph()) != getBaseGraph(graph))
      return false;
    bool isTurned = isReversed(edges.getGraph()) != isReversed(graph);
    RowInput read{tensor, isTurned ? Endpoint::Source : Endpoint::Destination};
    return llvm::count(getRowInputs(user), read) == llvm::count(user->getOperands(), tensor);
  });
}

bool narrows(Operation *op) {
  // As does a sum of such products.
  auto isNarrowed = [](RowInput input) {
    auto product = input.first.getDefiningOp<CombineOp>();
    return input.second == Endpoint::Parameter || (product && narrows(product));
  };
  if (isa<MapOp>(op) && op->getNumOperands() > 1 && llvm::all_of(getRowInputs(op), isNarrowed) &&
      llvm::all_of(op->getRegion(0).front().without_terminator(), llvm::IsaPred<arith::AddFOp>))
    return true;
  int64_t read = isa<CombineOp>(op)        ? widthOf(op->getOperand(0))
                 : op->getNumRegions() > 0 ? FormulaShape(op).width
                                           : 0;
  return 2 * widthOf(op->getResult(0)) < read;
}

/// Whether one product feeds another. The edges then have far more work than the nodes.
bool isNetwork(ArrayRef<Operation *> steps) {
  DenseSet<Value> multiplied;
  for (Operation *op : steps) {
    bool follows =
        llvm::any_of(op->getOperands(), [&](Value input) { return multiplied.contains(input); });
    if (isa<CombineOp>(op) && follows)
      return true;
    if (isa<CombineOp>(op) || follows)
      multiplied.insert_range(op->getResults());
  }
  return false;
}

/// The tensors of nodes that a later layer reads, other than through the edges. If these are saved,
/// no layer has to compute those before it again.
DenseSet<Value> findCarriedRows(func::FuncOp model) {
  // The most aggregations that come before an op.
  DenseMap<Operation *, int> layers;
  for (Operation &op : model.getOps()) {
    int layer = 0;
    for (Value operand : op.getOperands())
      layer = std::max(layer, layers.lookup(operand.getDefiningOp()));
    layers[&op] = isa<func::ReturnOp>(op) ? INT32_MAX : layer + isa<AggregateOp>(op);
  }
  DenseSet<Value> carried;
  for (Operation &op : llvm::reverse(model.front())) {
    // A product is as quickly computed in the layer that reads it.
    bool isLate = isa<CombineOp>(op) && carried.contains(op.getResult(0));
    for (Value operand : op.getOperands())
      if (!isa<EdgeOp>(op) && (isLate || layers.lookup(operand.getDefiningOp()) < layers[&op]))
        carried.insert(operand);
  }
  return carried;
}

bool readsOnlyOwnRows(Operation *map) {
  auto edges = dyn_cast<EdgeMapOp>(map);
  return !edges || !(edges.hasInput(Endpoint::Source) || needsDestination(edges) ||
                     !edges.getFormula().getOps<RandomOp>().empty());
}

Operation *makeMap(ImplicitLocOpBuilder &builder, Operation *op) {
  FormulaBuilder formula(builder);
  auto read = [&](FormulaInput input) { return formula.read(input.tensor); };
  return formula.map(op->getResult(0).getType(), formula.inlineOp(op, read).front());
}

/// A product that a map adds to another, where both would have to be saved. Otherwise null.
BlockArgument findAddedProduct(Operation *map) {
  Block &formula = map->getRegion(0).front();
  DenseMap<Value, SmallVector<BlockArgument>> addends;
  for (auto [argument, input] : llvm::zip(formula.getArguments(), getRowInputs(map))) {
    auto product = input.first.getDefiningOp<CombineOp>();
    if (product && product->hasOneUse() && widthOf(product) == FormulaShape(map).width &&
        (narrows(product) || !paysToRecompute(product.getOperation())))
      addends[findWholeSum(argument)].push_back(argument);
  }
  for (auto [argument, input] : llvm::zip(formula.getArguments(), getRowInputs(map))) {
    Value sum = findWholeSum(argument);
    if (addends[sum].size() > 1 && llvm::is_contained(addends[sum], argument) &&
        input.second == Endpoint::Edge && sum != formula.back().getOperand(0))
      return argument;
  }
  return nullptr;
}

} // namespace

void separateSumsOfProducts(func::FuncOp model) {
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(model.getOps()))) {
    Value graph = getOwnGraph(op);
    bool isPlain = isa<MapOp, EdgeMapOp>(op) && !(graph && getSelfLoops(graph)) && !rounds(op) &&
                   FormulaShape(op).heads == 1;
    BlockArgument addend = isPlain ? findAddedProduct(op) : nullptr;
    if (!addend)
      continue;
    ImplicitLocOpBuilder builder(op->getLoc(), op);
    Value whole = findWholeSum(addend);
    IRMapping copies;
    Operation *copy = builder.clone(*op, copies);
    copy->getRegion(0).front().back().setOperand(0, copies.lookup(whole));
    Value product = getFormulaInputs(op)[addend.getArgNumber()];
    copy->getResult(0).setType(product.getType());
    FormulaBuilder formula(builder);
    Operation *sum = formula.rebuild(copy, formula.inlineOp(copy));
    // The sum takes the place of one of its addends.
    whole.replaceAllUsesWith(addend);
    op->replaceUsesOfWith(product, sum->getResult(0));
    Operation *rest = formula.rebuild(op, formula.inlineOp(op));
    op->replaceAllUsesWith(readsOnlyOwnRows(rest) ? makeMap(builder, rest) : rest);
  }
  eraseUnusedOps(model);
}

Recomputation::Recomputation(func::FuncOp model, const RowExtents &extents, ValueRange inputs)
    : model(model), inputs(inputs),
      forward(llvm::from_range, llvm::make_pointer_range(model.front().without_terminator())) {
  if (addChains(extents))
    addNodeOps(extents);
  saveInputsOfExtremes();
  for (LookupOp lookup : model.getOps<LookupOp>())
    recomputed.insert(lookup);
  addParameterOps();
}

bool Recomputation::addChains(const RowExtents &extents) {
  bool hasNetwork = false;
  DenseSet<Operation *> inChains, inRecomputedChains;
  for (ArrayRef<Operation *> steps : findChainGroups(model, extents, ChainRows::Edges)) {
    // What the chain stores anyway is saved, so that one layer doesn't recompute those before it.
    // So are narrow rows, which cost little.
    SmallVector<Operation *> inner = llvm::filter_to_vector(steps, [&](Operation *op) {
      return !narrows(op) && llvm::all_of(op->getUsers(), [&](Operation *user) {
        return llvm::is_contained(steps, user);
      });
    });
    if (llvm::none_of(steps, llvm::IsaPred<TypedCombineOp>) && paysToRecompute(inner)) {
      recomputed.insert_range(inner);
      inRecomputedChains.insert_range(steps);
    } else {
      cheapMaps.insert_range(llvm::make_filter_range(inner, llvm::IsaPred<MapOp, EdgeMapOp>));
    }
    inChains.insert_range(steps);
    hasNetwork |= isNetwork(steps);
  }
  for (CombineOp product : model.getOps<CombineOp>()) {
    auto isReadOnlyBy = [&](const DenseSet<Operation *> &ops) {
      return llvm::all_of(product->getUsers(), [&](Operation *user) { return ops.contains(user); });
    };
    if (!isReadOnlyBy(inChains) || !matchGuard(product.getFeatures()))
      continue;
    moved.push_back(product);
    cheapMaps.insert(product.getFeatures().getDefiningOp());
    if (isReadOnlyBy(inRecomputedChains) && paysToRecompute(product.getOperation()))
      recomputed.insert(product);
  }
  return hasNetwork;
}

void Recomputation::addNodeOps(const RowExtents &extents) {
  DenseSet<Value> carried = findCarriedRows(model);
  auto isSavedProduct = [&](Value tensor) {
    return tensor.getDefiningOp<CombineOp>() && !recomputed.contains(tensor.getDefiningOp());
  };
  for (Operation &op : model.getOps()) {
    if (!isa<CombineOp, MapOp>(op))
      continue;
    Value result = op.getResult(0);
    if (!hasRows(result) || extents.of(result).count == runtime::Count::Edges ||
        llvm::any_of(op.getUsers(), llvm::IsaPred<func::ReturnOp>) ||
        (isa<CombineOp>(op) ? !paysToRecompute(&op) : carried.contains(result)))
      continue;
    if (isa<MapOp>(op) && llvm::any_of(op.getOperands(), isSavedProduct))
      cheapMaps.insert(&op);
    else
      recomputed.insert(&op);
  }
}

/// A message that was computed again may differ in its last bit, and not equal the saved extreme.
void Recomputation::saveInputsOfExtremes() {
  for (AggregateOp op : model.getOps<AggregateOp>()) {
    if (!isExtreme(op.getReducer()) || isFoundAgain(op))
      continue;
    for (Value input : op->getOperands()) {
      recomputed.remove(input.getDefiningOp());
      cheapMaps.erase(input.getDefiningOp());
    }
  }
}

/// Slices and casts of parameters cost a chain nothing, but a launch each if they are saved.
void Recomputation::addParameterOps() {
  for (ConcatOp slice : model.getOps<ConcatOp>())
    if (rearrangesParameters(slice))
      recomputed.insert(slice);
  for (size_t next = 0; next < recomputed.size(); ++next)
    for (Value operand : recomputed[next]->getOperands())
      if (rearrangesParameters(operand.getDefiningOp()))
        recomputed.insert(operand.getDefiningOp());
}

/// Only the weights' gradients need the guards' zeros.
void Recomputation::multiplyUnguardedRows() const {
  for (CombineOp product : moved)
    if (auto guard = matchGuard(product.getFeatures());
        guard && isReadOnlyByEdges(product, guard->graph))
      product.getFeaturesMutable().set(guard->rows);
}

SmallVector<Value> Recomputation::findSaved(ValueRange gradients) {
  multiplyUnguardedRows();
  DenseSet<Value> varying = findDependents(model, inputs);
  DenseSet<Value> needed(gradients.begin(), gradients.end());
  auto isNeeded = [&](Value value) { return needed.contains(value); };
  auto runsOnce = [&](Operation &op) { return forward.contains(&op) && !recomputed.contains(&op); };
  for (Operation &op : llvm::reverse(model.front()))
    if (!runsOnce(op) && llvm::any_of(op.getResults(), isNeeded))
      needed.insert_range(op.getOperands());

  auto isAtHand = [&](Value value) {
    return isNeeded(value) || isa<BlockArgument>(value) || !varying.contains(value);
  };
  SmallVector<Value> saved;
  for (Operation &op : llvm::make_filter_range(model.getOps(), runsOnce))
    if (cheapMaps.contains(&op) && llvm::all_of(op.getOperands(), isAtHand))
      recomputed.insert(&op);
    else
      llvm::copy_if(op.getResults(), std::back_inserter(saved),
                    [&](Value result) { return isNeeded(result) && varying.contains(result); });
  return saved;
}

void Recomputation::delayUntilUsed() const {
  func::FuncOp function = model;
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(llvm::reverse(function.front()))))
    if (recomputed.contains(op))
      op->moveBefore(*llvm::min_element(op->getUsers(), std::mem_fn(&Operation::isBeforeInBlock)));
}

} // namespace gnn
