#include "lib/Analysis/Chains/Legality.h"

#include "dialects/GNN/Formula.h"
#include "lib/Analysis/TileShape.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/SmallVectorExtras.h"

using namespace mlir;

namespace gnn {

SmallVector<RowInput> getRowInputs(Operation *op) {
  if (auto product = dyn_cast<TypedCombineOp>(op))
    return {{product.getFeatures(), product.getRows()},
            {product.getWeight(), Endpoint::Destination}};
  SmallVector<RowInput> inputs;
  auto edges = dyn_cast<EdgeOp>(op);
  for (auto [index, tensor] : llvm::enumerate(getFormulaInputs(op)))
    inputs.emplace_back(tensor, !hasRows(tensor) ? Endpoint::Parameter
                                : edges          ? edges.getEndpoint(index)
                                                 : Endpoint::Edge);
  return inputs;
}

Value getOwnGraph(Operation *op) {
  return isa<EdgeOp, TypedCombineOp>(op) ? op->getOperand(0) : nullptr;
}

Value getOwnRows(Operation *op) {
  if (!isa<AggregateOp, SumRowsOp, OuterOp>(op))
    return op->getResult(0);
  for (auto [tensor, endpoint] : getRowInputs(op))
    if (endpoint == Endpoint::Edge)
      return tensor;
  return nullptr;
}

bool rearrangesParameters(Operation *op) {
  if (!isa_and_present<ConcatOp, MapOp>(op) || hasRows(op->getResult(0)))
    return false;
  auto map = dyn_cast<MapOp>(op);
  return !map ||
         (op->getNumOperands() == 1 && llvm::hasSingleElement(*map.getBody()) &&
          cast<ShapedType>(op->getOperand(0).getType()).getShape() == map.getType().getShape());
}

bool isBlockDiagonal(Operation *op) {
  auto product = dyn_cast_if_present<TypedCombineOp>(op);
  return product && product.getBlocks() > 1;
}

Type getProductType(ArrayRef<Operation *> steps) {
  return getElementTypeOrSelf((*llvm::find_if(steps, llvm::IsaPred<ProductOp>))->getResult(0));
}

SmallVector<Operation *> findSteps(ArrayRef<Operation *> members) {
  return llvm::filter_to_vector(members, std::not_fn(rearrangesParameters));
}

StringRef getStepObstacle(Operation *op) {
  constexpr int64_t kMostFeatures = 1024;
  if (isa<TypedCombineOp>(op))
    return "";
  if (isa<OuterOp>(op)) {
    auto fits = [](Value factor) {
      return hasRows(factor) && widthOf(factor) > 1 && widthOf(factor) <= kGroupRows;
    };
    return llvm::all_of(op->getOperands(), fits) ? "" : "a factor doesn't have 2 to 64 features";
  }
  if (!isa<ProductOp, MapOp, EdgeOp, SumRowsOp>(op) || !getOwnRows(op) || !hasRows(getOwnRows(op)))
    return "it is no product, map, aggregation or sum of the chain's rows";
  for (Value tensor : llvm::concat<Value>(op->getOperands(), op->getResults()))
    if (hasRows(tensor) && widthOf(tensor) > kMostFeatures)
      return "it has more than 1024 features";
  if (isa<ProductOp, SumRowsOp>(op))
    return "";
  if (FormulaShape formula = FormulaShape(op).withFeaturesApart();
      formula.width > kMostFeatures || formula.heads > 1)
    return "it has several heads, or more than 1024 features";
  // As an operand it would stay in registers from turn to turn, which ptxas gets wrong.
  if (llvm::none_of(llvm::zip(getRowInputs(op), op->getRegion(0).getArguments()), [](auto input) {
        return std::get<0>(input).second != Endpoint::Parameter && !std::get<1>(input).use_empty();
      }))
    return "it reads no row";
  auto edges = dyn_cast<EdgeOp>(op);
  if (edges && (edges.getScheduleAttr() || isa<TilesType>(edges.getGraph().getType())))
    return "it has a schedule of its own";
  if (edges && getSelfLoops(edges.getGraph()))
    return "its graph has added self loops";
  auto aggregate = dyn_cast<AggregateOp>(op);
  if (aggregate &&
      (aggregate.getRowScale() || aggregate.getColumnScale() || isSpread(aggregate.getReducer())))
    return "it has scales, or takes a variance";
  return isSoftmax(op) && aggregate.isMerged() ? "it is a softmax of several messages" : "";
}

bool needsDestination(EdgeOp op) {
  return op.hasInput(Endpoint::Destination) || !op.getFormula().getOps<IsLoopOp>().empty();
}

/// Pairs are in the order of their types, so a chain that takes one type after another can reduce
/// each pair's edges.
static bool reducesPairs(AggregateOp op, Value types) {
  auto into = op.getGraph().getDefiningOp<IntoPairsOp>();
  auto byType = types.getDefiningOp<ByTypeOp>();
  return into && byType && isSameGraph(into.getGraph(), byType.getGraph()) && !isSoftmax(op) &&
         !needsDestination(op);
}

StringRef getChainObstacle(ArrayRef<Operation *> steps) {
  if (steps.size() > 1 && llvm::any_of(steps, isBlockDiagonal))
    return "it has a block-diagonal product beside other ops";
  SmallVector<Type> elements;
  SmallVector<bool> directions;
  SmallVector<Value> graphs;
  DenseMap<Value, Endpoint> operands;
  const auto *typed = llvm::find_if(steps, llvm::IsaPred<TypedCombineOp>);
  bool isTyped = typed != steps.end();
  for (Operation *op : steps) {
    if (isa<ProductOp>(op)) {
      auto [operand, rows] = getRowInputs(op).front();
      elements.push_back(getElementTypeOrSelf(operand));
      if (operands.try_emplace(operand, rows).first->second != rows)
        return "it multiplies two different rows of one tensor";
    }
    if (isa<OuterOp>(op))
      elements.push_back(getElementTypeOrSelf(op->getResult(0)));
    if (isTyped && isa<AggregateOp>(op)) {
      if (!reducesPairs(cast<AggregateOp>(op), getOwnGraph(*typed)))
        return "it aggregates typed products, but not simply into their destination pairs";
    } else if (Value graph = getOwnGraph(op)) {
      graphs.push_back(getBaseGraph(graph));
    }
    if (isa<AggregateOp, TypedCombineOp>(op))
      directions.push_back(isReversed(getOwnGraph(op)));
    if (isTyped && isa<CombineOp, OuterOp, SumRowsOp>(op))
      return "it has a typed product beside an untyped one, or beside a sum of rows";
    for (auto [tensor, endpoint] : getRowInputs(op)) {
      Operation *maker = tensor.getDefiningOp();
      if (llvm::is_contained(steps, maker) &&
          (endpoint != Endpoint::Edge || isa<AggregateOp, OuterOp>(maker)))
        return "it reads one of its own results at another row";
    }
  }
  if (!llvm::all_equal(graphs))
    return "it reads two graphs";
  if (!llvm::all_equal(elements))
    return "its products have different element types";
  return llvm::all_equal(directions) ? "" : "it aggregates towards both ends of its edges";
}

} // namespace gnn
