#include "dialects/GNN/TileForms.h"
#include "dialects/GNN/Verifiers.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace gnn {

/// The nearest op of a kind among those that derive `graph`.
template <typename Op>
static Op findDerivation(Value graph) {
  for (Operation *op = graph.getDefiningOp();
       isa_and_present<SelfLoopsOp, ReverseOp, CondenseOp>(op);
       op = op->getOperand(0).getDefiningOp())
    if (auto found = dyn_cast<Op>(op))
      return found;
  return nullptr;
}

Value getBaseGraph(Value graph) {
  while (isa_and_present<SelfLoopsOp, ReverseOp, CondenseOp>(graph.getDefiningOp()))
    graph = graph.getDefiningOp()->getOperand(0);
  return graph;
}

SelfLoopsOp getSelfLoops(Value graph) { return findDerivation<SelfLoopsOp>(graph); }

bool isReversed(Value graph) {
  auto reverse = findDerivation<ReverseOp>(graph);
  return reverse && !isReversed(reverse.getGraph());
}

bool isSoftmax(Operation *op) {
  auto aggregate = dyn_cast<AggregateOp>(op);
  return aggregate && aggregate.getReducer() == Reducer::Softmax;
}

LogicalResult SelfLoopsOp::verify() {
  if (getSelfLoops(getGraph()))
    return emitOpError("is given a graph that has its self loops already");
  return success();
}

Reducer AggregateOp::getReducerOf(unsigned result) {
  ArrayAttr others = getOtherReducersAttr();
  return others && result > 0 ? cast<ReducerAttr>(others[result - 1]).getValue() : getReducer();
}

bool AggregateOp::isMerged() {
  return getOtherReducers() || (isSoftmax(*this) && getNumResults() > 3);
}

SparseProduct AggregateOp::matchProduct() {
  if (!isLinear(getReducer()) || getNumResults() != 1)
    return {};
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

static LogicalResult verifyEdgeOp(EdgeOp op) {
  if (op.getEndpoints().size() != op.getInputs().size())
    return op.emitOpError("has ") << op.getInputs().size() << " inputs, but "
                                  << op.getEndpoints().size() << " endpoints";
  for (auto [index, type] : llvm::enumerate(op.getInputs().getTypes()))
    if (isParameter(cast<RankedTensorType>(type)) != (op.getEndpoint(index) == Endpoint::Parameter))
      return op.emitOpError("input ")
             << index << " is " << type << ", but is marked '"
             << stringifyEndpoint(op.getEndpoint(index)) << "'; only a parameter has no `?` rows";
  bool isCondensed = isa<TilesType>(op.getGraph().getType());
  if (isCondensed && isa_and_present<GatherAttr, LockstepAttr, TilingAttr>(op.getScheduleAttr()))
    return op.emitOpError("takes its schedule from the condensed graph, and can't have another");
  if (!isCondensed && isa_and_present<RolesAttr>(op.getScheduleAttr()))
    return op.emitOpError("has warp roles, but its graph is not condensed");
  return success();
}

static LogicalResult verifyMessage(EdgeOp op) {
  if (failed(verifyFormula(op)))
    return failure();
  if (isa<TilesType>(op.getGraph().getType()) || isa_and_present<TilingAttr>(op.getScheduleAttr()))
    if (StringRef obstacle = getTilingObstacle(op); !obstacle.empty())
      return op.emitOpError("can't run on tiles: ") << obstacle;
  auto roles = dyn_cast_if_present<RolesAttr>(op.getScheduleAttr());
  if (!roles)
    return success();
  std::optional<ScoreForm> form = ScoreForm::match(op);
  auto sum = dyn_cast<AggregateOp>(*op);
  Type element = form ? form->element() : getElementTypeOrSelf(sum.matchProduct().features);
  if (roles.getTf32() && !element.isF32())
    return op.emitOpError("has tf32, but the features are not f32");
  return form ? success() : verifyProductRoles(sum, roles);
}

static LogicalResult verifyReducerList(AggregateOp op) {
  if (size_t count = op.getOtherReducersAttr().size() + 1; count != op.getNumResults() || count < 2)
    return op.emitOpError("lists ")
           << count << " reducers for " << op.getNumResults() << " results";
  for (unsigned result : llvm::seq(op.getNumResults()))
    if (Reducer reducer = op.getReducerOf(result); reducer == Reducer::Softmax || isSpread(reducer))
      return op.emitOpError("can't have ") << stringifyReducer(reducer) << " in a list of reducers";
  if (op.getRowScale() || op.getColumnScale())
    return op.emitOpError("takes no scales with a list of reducers");
  return verifyEdgeOp(op);
}

LogicalResult AggregateOp::verify() {
  if (getOtherReducers())
    return verifyReducerList(*this);
  if (getReducer() == Reducer::Softmax) {
    TypeRange statistics = getOtherResults().take_front(2).getTypes();
    if (statistics.empty() || !llvm::all_equal(statistics) ||
        !getElementTypeOrSelf(statistics.front()).isF32())
      return emitOpError(
          "softmax gives the weighted sum, and one or two f32 statistics of one type");
    for (Value sum : getOtherResults().drop_front(statistics.size()))
      if (widthOf(sum) != widthOf(getResult()) && widthOf(sum) != widthOf(getOtherResults()[0]))
        return emitOpError("has a further sum of ")
               << widthOf(sum) << " columns, which is as wide as neither its first result nor "
               << "its statistics";
    if (getRowScale() || getColumnScale())
      return emitOpError("softmax takes no scales");
  } else if (!isLinear(getReducer()) && getNumResults() != 1) {
    return emitOpError() << stringifyReducer(getReducer()) << " has one result, but this has "
                         << getNumResults();
  }
  if (isSpread(getReducer()) && (getRowScale() || getColumnScale() || getScheduleAttr()))
    return emitOpError() << stringifyReducer(getReducer())
                         << " takes no scales or schedule; --gnn-decompose writes it as two means";
  return verifyEdgeOp(*this);
}

LogicalResult AggregateOp::verifyRegions() { return verifyMessage(*this); }

LogicalResult EdgeMapOp::verify() { return verifyEdgeOp(*this); }

LogicalResult EdgeMapOp::verifyRegions() { return verifyMessage(*this); }

} // namespace gnn
