// The gradients of the ops that read a graph.
#include "lib/Transforms/Fuse.h"
#include "lib/Transforms/Gradients.h"

#include "llvm/ADT/SmallVectorExtras.h"

using namespace mlir;

namespace gnn {
namespace {

/// The graph whose edges are the rows of an edge tensor, in the direction of `graph`.
Value dropAddedLoops(ImplicitLocOpBuilder &builder, Value graph) {
  if (!getSelfLoops(graph))
    return graph;
  Value base = getBaseGraph(graph);
  return isReversed(graph) ? towards(builder, Endpoint::Source, base) : base;
}

/// The same terms for the reversed graph, where sources are destinations.
SmallVector<Term> swapEndpoints(FormulaBuilder &formula, ArrayRef<Term> terms) {
  DenseMap<Value, Term> swapped;
  auto lookUp = [&](Value value) { return swapped.at(value); };
  for (Term term : formula.slice(terms)) {
    Term copy =
        term.op() ? formula.clone(term.op(), llvm::map_to_vector(term.op()->getOperands(), lookUp))
                  : formula.read(term.input()->tensor, opposite(term.input()->endpoint));
    swapped[term.value] = copy;
  }
  return llvm::map_to_vector(terms, [&](Term term) { return lookUp(term.value); });
}

/// The same reduction as a sum, with a mean's division in the row scale.
ReductionForm toSum(ImplicitLocOpBuilder &builder, ReductionForm reduction) {
  if (std::exchange(reduction.reducer, Reducer::Sum) != Reducer::Mean)
    return reduction;
  FormulaBuilder formula(builder);
  Type scalars = getF32Rows(builder.getContext());
  Term count = maximum(formula.read(DegreeOp::create(builder, scalars, reduction.graph)), 1.0);
  reduction.rowScale = formula.map(
      scalars, reduction.rowScale ? formula.read(reduction.rowScale) / count : 1.0 / count);
  return reduction;
}

} // namespace

void Backward::addAggregates(const ReductionForm &reduction, FormulaGradient &derivative,
                             Gradients gradients) {
  if (gradients.empty())
    return;
  SmallVector<Type> types;
  for (Term element : llvm::make_first_range(gradients))
    types.push_back(getPartType(element.input()->tensor, derivative.widthFor(element)));
  auto messages = llvm::to_vector(llvm::make_second_range(gradients));
  AggregateOp sums = messages.front().owner->aggregate(reduction, types, messages);
  for (auto [element, sum] : llvm::zip(llvm::make_first_range(gradients), sums->getResults()))
    addPart(element.input()->tensor, sum);
}

void Backward::addFromStored(Value graph, FormulaInput element, Value stored, bool negates) {
  FormulaBuilder formula(builder);
  Type type = element.tensor.getType();
  Value sum = element.endpoint == Endpoint::Parameter
                  ? Value(SumRowsOp::create(builder, type, stored))
                  : formula
                        .aggregate({Reducer::Sum, towards(builder, element.endpoint, graph)}, type,
                                   formula.read(stored, Endpoint::Edge))
                        .getResult();
  add(element.tensor, negates ? Value(formula.map(type, -formula.read(sum))) : sum);
}

void Backward::addFromEdges(const ReductionForm &reduction, FormulaGradient &derivative) {
  FormulaBuilder &formula = *derivative.getYielded().front().owner;
  std::map<Endpoint, SmallVector<std::pair<Term, Term>>> at;
  for (auto entry : derivative.propagate())
    at[entry.first.input()->endpoint].push_back(entry);
  ReductionForm sum = toSum(builder, reduction);
  DenseMap<Value, Value> stored;
  for (auto [element, gradient] : at[Endpoint::Edge]) {
    Value tensor = element.input()->tensor;
    Value part = formula.edgeMap(sum.graph, getPartType(tensor, derivative.widthFor(element)),
                                 applyScales(gradient, sum));
    addPart(tensor, part);
    // A product's gradient is always stored. Summing that is cheaper than computing it again.
    if (tensor.getDefiningOp<ProductOp>() && !getSelfLoops(sum.graph))
      stored[gradient.value] = part;
  }
  for (Endpoint end : {Endpoint::Destination, Endpoint::Source, Endpoint::Parameter})
    llvm::erase_if(at[end], [&](auto entry) {
      auto [element, gradient] = entry;
      bool negates = isa_and_present<arith::NegFOp>(gradient.op());
      Value part = stored.lookup((negates ? gradient.operand(0) : gradient).value);
      if (!part || widthOf(part) != element.width())
        return false;
      addFromStored(sum.graph, *element.input(), part, negates);
      return true;
    });

  auto &sources = at[Endpoint::Source];
  auto &destinations = at[Endpoint::Destination];
  // A parameter's gradient can be summed by either pass over the edges, so it needs none of its
  // own.
  (destinations.empty() && !sources.empty() ? sources : destinations)
      .append(at[Endpoint::Parameter]);

  addAggregates(reduction, derivative, destinations);
  auto swapped = swapEndpoints(formula, llvm::to_vector(llvm::make_second_range(sources)));
  for (auto [entry, gradient] : llvm::zip(sources, swapped))
    entry.second = gradient;
  addAggregates(
      {Reducer::Sum, towards(builder, Endpoint::Source, sum.graph), sum.columnScale, sum.rowScale},
      derivative, sources);
}

void Backward::seedSoftmax(AggregateOp op, FormulaGradient &derivative) {
  Term message = derivative.getYielded()[0];
  Term score = derivative.getYielded()[1];
  FormulaBuilder &formula = *message.owner;
  Value statistics = op->getResult(1);
  Term weight =
      apply<math::ExpOp>(score - formula.read(statistics)) * formula.read(op->getResult(2));
  Term change;
  if (Value gradient = getGradient(op.getResult())) {
    int64_t width = widthOf(gradient);
    Term upstream = formula.read(gradient);
    // The weights add up to 1, so a score gains what its message is worth above the row's mean.
    Value mean = formula.map(statistics.getType(),
                             derivative.sumHeads(upstream * formula.read(op.getResult()), width));
    change = derivative.sumHeads(upstream * message, width) - formula.read(mean);
    if (width < widthOf(statistics))
      change = change / static_cast<double>(widthOf(statistics));
    derivative.seed(message, upstream * weight, width);
  }
  if (Value gradient = getGradient(statistics))
    change += formula.read(gradient);
  // The third result stands for 1, so its gradient goes nowhere.
  if (change)
    derivative.seed(score, weight * change, widthOf(statistics));
}

void Backward::seedExtreme(AggregateOp op, FormulaGradient &derivative) {
  Term message = derivative.getYielded().front();
  FormulaBuilder &formula = *message.owner;
  Type type = getF32Type(op.getResult());
  Term wins = compare(message, Predicate::OEQ, formula.read(op.getResult()));
  Value winners =
      formula.aggregate({Reducer::Sum, op.getGraph()}, type, select(wins, 1.0, 0.0)).getResult();
  Value share = formula.map(type, formula.read(getGradient(op.getResult())) /
                                      maximum(formula.read(winners), 1.0));
  derivative.seed(message, select(wins, formula.read(share), 0.0), widthOf(share), /*gated=*/true);
}

void Backward::visitAggregate(AggregateOp op) {
  FormulaBuilder formula(builder);
  FormulaGradient derivative(formula, op, active);
  if (isLinear(op.getReducer())) {
    for (auto [message, result] : llvm::zip(derivative.getYielded(), op->getResults()))
      if (Value gradient = getGradient(result))
        derivative.seed(message, formula.read(gradient), widthOf(gradient));
    return addFromEdges(ReductionForm::of(op), derivative);
  }
  if (isSoftmax(op))
    seedSoftmax(op, derivative);
  else
    seedExtreme(op, derivative);
  addFromEdges({Reducer::Sum, op.getGraph()}, derivative);
}

void Backward::visitEdgeMap(EdgeMapOp op) {
  FormulaBuilder formula(builder);
  FormulaGradient derivative(formula, op, active);
  Term gradient = formula.read(getGradient(op), Endpoint::Edge);
  // An added loop has no row, and so no gradient. This zeroes a dropped loop's.
  bool hasLoops = getSelfLoops(op.getGraph()) != nullptr;
  if (hasLoops)
    gradient = formula.read(formula.edgeMap(op.getGraph(), op.getType(), gradient), Endpoint::Edge);
  derivative.seed(derivative.getYielded().front(), gradient, widthOf(op), /*gated=*/hasLoops);
  // The gradient of that product's weight needs the result anyway.
  if (!hasLoops && llvm::any_of(op->getUsers(), llvm::IsaPred<CombineOp>))
    derivative.offerResult(derivative.getYielded().front(), op, Endpoint::Edge);
  addFromEdges({Reducer::Sum, dropAddedLoops(builder, op.getGraph())}, derivative);
}

void Backward::addTypedProduct(Value graph, FormulaInput to, FormulaInput factor, Value weight,
                               bool isTransposed, uint32_t blocks) {
  if (!active.contains(to.tensor))
    return;
  Value rows = TypedCombineOp::create(builder, to.tensor.getType(), graph, factor.tensor, weight,
                                      factor.endpoint, isTransposed, blocks);
  if (to.endpoint == Endpoint::Edge)
    return add(to.tensor, rows);
  // The typed graph has the same edges out of each source, and may be planned that way already.
  auto byType = graph.getDefiningOp<ByTypeOp>();
  addFromStored(byType ? byType.getGraph() : graph, to, rows, /*negates=*/false);
}

void Backward::visitTypedCombine(TypedCombineOp op) {
  FormulaInput left{getGradient(op), Endpoint::Edge};
  FormulaInput right{op.getFeatures(), op.getRows()};
  addTypedProduct(op.getGraph(), right, left, op.getWeight(), !op.getTransposed(), op.getBlocks());
  if (op.getTransposed())
    std::swap(left, right);
  add(op.getWeight(),
      TypedOuterOp::create(builder, op.getWeight().getType(), op.getGraph(), left.tensor,
                           right.tensor, left.endpoint, right.endpoint, op.getBlocks()));
}

void Backward::visitTypedOuter(TypedOuterOp op) {
  FormulaInput left{op.getLeft(), op.getLeftRows()};
  FormulaInput right{op.getRight(), op.getRightRows()};
  Value gradient = getGradient(op);
  addTypedProduct(op.getGraph(), left, right, gradient, /*isTransposed=*/false, op.getBlocks());
  addTypedProduct(op.getGraph(), right, left, gradient, /*isTransposed=*/true, op.getBlocks());
}

void Backward::visitEdgeSoftmax(EdgeSoftmaxOp op) {
  FormulaBuilder formula(builder);
  Term weight = formula.read(op, Endpoint::Edge);
  Term gradient = formula.read(getGradient(op), Endpoint::Edge);
  Value graph = dropAddedLoops(builder, op.getGraph());
  Value mean =
      formula.aggregate({Reducer::Sum, graph}, getF32Type(op), weight * gradient).getResult();
  add(op.getScores(),
      formula.edgeMap(graph, op.getType(), weight * (gradient - formula.read(mean))));
}

} // namespace gnn
