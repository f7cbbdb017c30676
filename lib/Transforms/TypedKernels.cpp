// Rewrites what comes before and after a typed product, so that the product's kernel can do it.
#include "lib/Transforms/TypedKernels.h"

#include "lib/Analysis/Chains/Legality.h"
#include "lib/Analysis/Model.h"
#include "lib/Transforms/Fuse.h"
#include "lib/Transforms/TypedProducts.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace gnn {
namespace {

/// A tensor of nodes that `rows` copies to the edges of `graph`, and from which of their ends.
std::optional<FormulaInput> findCopied(Value rows, Value graph) {
  auto op = rows.getDefiningOp<EdgeOp>();
  if (!op || isDecided(op) || op.getInputs().size() != 1 || op->getNumResults() != 1 ||
      !llvm::hasSingleElement(op.getFormula()) || op.getInputs()[0].getType() != rows.getType() ||
      getSelfLoops(op.getGraph()) || getBaseGraph(op.getGraph()) != getBaseGraph(graph))
    return std::nullopt;
  // Each pair has one edge, so an aggregation into the pairs is a copy too.
  if (auto sum = dyn_cast<AggregateOp>(*op);
      sum && (!getBaseGraph(graph).getDefiningOp<FromPairsOp>() || !isReversed(sum.getGraph()) ||
              isSpread(sum.getReducer()) || sum.getRowScale() || sum.getColumnScale() ||
              !op.hasInput(Endpoint::Source)))
    return std::nullopt;
  if (!op.hasInput(Endpoint::Source) && !op.hasInput(Endpoint::Destination))
    return std::nullopt;
  bool isTurned = isReversed(op.getGraph()) != isReversed(graph);
  return FormulaInput{op.getInputs()[0],
                      isTurned ? opposite(op.getEndpoint(0)) : op.getEndpoint(0)};
}

/// Has a typed op read the nodes' rows itself, in place of their copies in `factor`.
template <typename Op>
bool gatherFactor(Op op, OpOperand &factor, bool mayTurn) {
  auto byType = op.getGraph().template getDefiningOp<ByTypeOp>();
  std::optional<FormulaInput> nodes =
      byType ? findCopied(factor.get(), byType.getGraph()) : std::nullopt;
  if (!nodes || isDecided(op) || (nodes->endpoint != Endpoint::Source && !mayTurn))
    return false;
  if (nodes->endpoint == Endpoint::Destination) {
    ImplicitLocOpBuilder builder(op.getLoc(), op);
    Value turned = towards(builder, Endpoint::Source, byType.getGraph());
    op.getGraphMutable().set(ByTypeOp::create(builder, turned.getType(), turned));
  }
  factor.set(nodes->tensor);
  return true;
}

void gatherFactors(TypedOuterOp op) {
  auto isEdge = [](Endpoint rows) { return rows == Endpoint::Edge; };
  if (isEdge(op.getLeftRows()) && gatherFactor(op, op.getLeftMutable(), isEdge(op.getRightRows())))
    op.setLeftRows(Endpoint::Source);
  if (isEdge(op.getRightRows()) && gatherFactor(op, op.getRightMutable(), isEdge(op.getLeftRows())))
    op.setRightRows(Endpoint::Source);
}

void gatherFeatures(TypedCombineOp op) {
  auto byType = op.getGraph().getDefiningOp<ByTypeOp>();
  if (!byType || isDecided(op) || op.getRows() != Endpoint::Edge)
    return;
  if (gatherFactor(op, op.getFeaturesMutable(), /*mayTurn=*/true))
    return op.setRows(Endpoint::Source);
  // An edge map that needs no destination gives the same rows on the graph of the product's chain.
  auto map = op.getFeatures().getDefiningOp<EdgeMapOp>();
  if (map && map->hasOneUse() && !isBlockDiagonal(op) && !isDecided(map) &&
      isSameGraph(map.getGraph(), byType.getGraph()) && !needsDestination(map) &&
      getStepObstacle(map).empty()) {
    map->moveBefore(op);
    map.getGraphMutable().set(byType);
  }
}

/// Whether `rows` come from a product by the types of `graph`, and nothing else needs them.
bool comesFromProduct(Value rows, Value graph) {
  Operation *maker = rows.getDefiningOp();
  if (!isa_and_present<TypedCombineOp, EdgeMapOp>(maker) || isDecided(maker) ||
      isBlockDiagonal(maker) || !rows.hasOneUse())
    return false;
  auto byType = maker->getOperand(0).getDefiningOp<ByTypeOp>();
  return byType && isSameGraph(byType.getGraph(), graph) &&
         (isa<TypedCombineOp>(maker) || llvm::any_of(getRowInputs(maker), [&](RowInput input) {
            return input.second == Endpoint::Edge && comesFromProduct(input.first, graph);
          }));
}

/// A typed chain takes the edges type by type, so it can't finish a destination. But it can reduce
/// the edges of each pair of a destination and a type, which leaves few rows for a second kernel.
void reduceInTwoSteps(AggregateOp op) {
  Value graph = op.getGraph();
  if (op->getNumResults() != 1 || isDecided(op) || !getStepObstacle(op).empty() ||
      needsDestination(op) || llvm::none_of(getRowInputs(op), [&](RowInput input) {
        return input.second == Endpoint::Edge && comesFromProduct(input.first, graph) &&
               paysToReduceInChain(input.first.getDefiningOp(), graph);
      }))
    return;
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  FormulaBuilder formula(builder);
  Reducer reducer = isLinear(op.getReducer()) ? Reducer::Sum : op.getReducer();
  Value into = IntoPairsOp::create(builder, graph.getType(), graph);
  Value pairs = formula.aggregate({reducer, into}, getF32Type(op.getResult()), formula.inlineOp(op))
                    .getResult();
  Term message = formula.read(pairs, Endpoint::Source);
  if (op.getReducer() == Reducer::Mean)
    message = message / formula.read(DegreeOp::create(builder, getF32Rows(op.getContext()), graph));
  Value from = FromPairsOp::create(builder, graph.getType(), graph);
  op->replaceAllUsesWith(formula.aggregate({reducer, from}, op.getType(), message));
}

} // namespace

void prepareTypedKernels(func::FuncOp model) {
  if (model.getOps<ByTypeOp>().empty())
    return;
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(model.getOps())))
    if (auto outer = dyn_cast<TypedOuterOp>(op))
      gatherFactors(outer);
    else if (auto product = dyn_cast<TypedCombineOp>(op))
      gatherFeatures(product);
    else if (auto aggregate = dyn_cast<AggregateOp>(op))
      reduceInTwoSteps(aggregate);
  reuseEqualOps(model);
  eraseUnusedOps(model);
}

} // namespace gnn
