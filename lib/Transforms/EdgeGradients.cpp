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

bool isAtDestination(Term element) {
  return llvm::is_contained({Endpoint::Destination, Endpoint::Parameter},
                            element.input()->endpoint);
}

bool isOwnRow(Term term) { return term.input() && term.input()->endpoint == Endpoint::Destination; }

/// An edge op's result may be computed again in the backward pass, and not be stored before it.
bool readsComputedEdges(AggregateOp op) {
  return llvm::any_of(llvm::enumerate(op.getInputs()), [&](auto input) {
    return op.getEndpoint(input.index()) == Endpoint::Edge && input.value().getDefiningOp();
  });
}

/// The derivative of a wide message by each active element. None unless its columns are apart.
SmallVector<std::pair<Term, Term>> findSlopes(AggregateOp op, FormulaBuilder &formula,
                                              const DenseSet<Value> &active) {
  FormulaShape shape(op);
  if (op.getNumResults() != 1 || shape.heads > 1 || shape.joinsFeatures || shape.width == 1)
    return {};
  FormulaGradient derivative(formula, op, active);
  derivative.seed(derivative.getYielded().front(), formula.number(1), shape.width);
  return derivative.propagate();
}

} // namespace

void Backward::addAggregates(const ReductionForm &reduction, FormulaGradient &derivative,
                             Gradients gradients) {
  if (gradients.empty())
    return;
  // A bias often has the same gradient as the row that it is added to.
  SmallVector<Term> messages;
  SmallVector<Type> types;
  SmallVector<unsigned> results;
  for (auto [element, gradient] : gradients) {
    Type type = getPartType(element.input()->tensor, derivative.widthFor(element));
    unsigned result = 0;
    while (result < types.size() && (messages[result] != gradient || types[result] != type))
      ++result;
    if (results.emplace_back(result) == types.size()) {
      messages.push_back(gradient);
      types.push_back(type);
    }
  }
  AggregateOp sums = messages.front().owner->aggregate(reduction, types, messages);
  for (auto [element, result] : llvm::zip(llvm::make_first_range(gradients), results))
    addPart(element.input()->tensor, sums->getResult(result));
}

Value Backward::addFromStored(Value graph, FormulaInput element, Value stored, bool negates) {
  FormulaBuilder formula(builder);
  Type type = element.tensor.getType();
  Value sum = element.endpoint == Endpoint::Parameter
                  ? Value(SumRowsOp::create(builder, type, stored))
                  : formula
                        .aggregate({Reducer::Sum, towards(builder, element.endpoint, graph)}, type,
                                   formula.read(stored, Endpoint::Edge))
                        .getResult();
  add(element.tensor, negates ? Value(formula.map(type, -formula.read(sum))) : sum);
  return sum;
}

void Backward::storeShared(Value graph, Gradients sources, Gradients destinations,
                           DenseMap<Value, Value> &stored) {
  auto isEdgeProduct = [](Term term) {
    return term.input() && term.input()->endpoint == Endpoint::Edge &&
           term.input()->tensor.getDefiningOp<CombineOp>();
  };
  for (auto [element, gradient] : sources)
    if (FormulaBuilder &formula = *gradient.owner;
        gradient.op() && !stored.contains(gradient.value) && gradient.width() == element.width() &&
        llvm::is_contained(llvm::make_second_range(destinations), gradient) &&
        llvm::any_of(formula.slice(gradient), isEdgeProduct))
      stored[gradient.value] = formula.edgeMap(graph, element.input()->tensor.getType(), gradient);
}

void Backward::addFromEdges(const ReductionForm &reduction, FormulaGradient &derivative,
                            const KnownSums &known) {
  FormulaBuilder &formula = *derivative.getYielded().front().owner;
  std::map<Endpoint, SmallVector<std::pair<Term, Term>>> at;
  for (auto [element, gradient] : derivative.propagate()) {
    auto [tensor, endpoint] = *element.input();
    if (Term sum = known.lookup(element.value))
      addPart(tensor, formula.map(getPartType(tensor, element.width()), sum));
    else
      at[endpoint].emplace_back(element, gradient);
  }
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
  if (!getSelfLoops(sum.graph) && !sum.rowScale && !sum.columnScale)
    storeShared(sum.graph, at[Endpoint::Source], at[Endpoint::Destination], stored);
  // A parameter's gradient is also the sum of the nodes' sums, which have fewer rows.
  DenseMap<Value, Value> nodeSums;
  for (Endpoint end : {Endpoint::Destination, Endpoint::Source, Endpoint::Parameter})
    llvm::erase_if(at[end], [&](auto entry) {
      auto [element, gradient] = entry;
      bool negates = isa_and_present<arith::NegFOp>(gradient.op());
      Value part = stored.lookup((negates ? gradient.operand(0) : gradient).value);
      if (!part || widthOf(part) != element.width())
        return false;
      Value rows = end == Endpoint::Parameter ? nodeSums.lookup_or(part, part) : part;
      Value total = addFromStored(sum.graph, *element.input(), rows, negates);
      if (total.getType() == part.getType())
        nodeSums.try_emplace(part, total);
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

Backward::KnownSums Backward::seedSoftmax(AggregateOp op, FormulaGradient &derivative) {
  Term message = derivative.getYielded()[0];
  Term score = derivative.getYielded()[1];
  FormulaBuilder &formula = *message.owner;
  Value statistics = op->getResult(1);
  Term exponential = apply<math::ExpOp>(score - formula.read(statistics));
  Term correction = formula.read(op->getResult(2)), weight = exponential * correction;
  // The weights add up to 1, so a score gains what its message is worth above the row's mean.
  Term change;
  KnownSums known;
  Value gradient = getGradient(op.getResult());
  int64_t width = widthOf(op.getResult());
  if (gradient && width > 1 && width == widthOf(statistics)) {
    // With a score for each feature the statistics are wide, so each one less to gather counts.
    Term corrected = formula.read(gradient) * correction;
    Term share = formula.read(formula.map(statistics.getType(), corrected)) * exponential;
    derivative.seed(message, share, width);
    derivative.seed(score, share * (message - formula.read(op.getResult())), width);
  } else if (gradient) {
    Term upstream = formula.read(gradient);
    Value mean = formula.map(statistics.getType(),
                             derivative.sumHeads(upstream * formula.read(op.getResult()), width));
    change = derivative.sumHeads(upstream * message, width) - formula.read(mean);
    if (width < widthOf(statistics))
      change = change / static_cast<double>(widthOf(statistics));
    derivative.seed(message, upstream * weight, width);
    if (width > widthOf(statistics) && !getGradient(statistics))
      known = sumScoreSlopes(op, formula);
  }
  if (Value own = getGradient(statistics))
    change += formula.read(own);
  // The third result stands for 1, so its gradient goes nowhere.
  if (change)
    derivative.seed(score, weight * change, widthOf(statistics));
  return known;
}

Backward::KnownSums Backward::sumScoreSlopes(AggregateOp op, FormulaBuilder &formula) {
  // A message times a slope may be out of f16's range.
  if (op.getType().getElementType().isF16() || readsComputedEdges(op))
    return KnownSums();
  FormulaGradient derivative(formula, op, active);
  Term message = derivative.getYielded()[0], score = derivative.getYielded()[1];
  int64_t heads = widthOf(op->getResult(1)), width = widthOf(op.getResult());
  derivative.seed(score, formula.number(1), heads);
  auto slopes = llvm::filter_to_vector(derivative.propagate(),
                                       [](auto entry) { return isOwnRow(entry.first); });
  auto isActiveOwnRow = [&](Term term) {
    return isOwnRow(term) && active.contains(term.input()->tensor);
  };
  if (slopes.size() != 1 || slopes.front().first.width() != heads || message.width() != width ||
      llvm::any_of(formula.slice(message), isActiveOwnRow))
    return KnownSums();
  auto [element, slope] = slopes.front();
  auto weigh = [&](Value like, Term term) {
    Value sum = weighLike(op, like.getType(), term, score);
    forwardOps.push_back(sum.getDefiningOp());
    return formula.read(sum);
  };
  // How the result moves with the element: the covariance of the messages and the slopes.
  Term sloped = weigh(op.getResult(), message * slope);
  Term change = sloped - weigh(op->getResult(1), slope) * formula.read(op.getResult());
  Term total = headSum(formula.read(getGradient(op.getResult())) * change, heads, width);
  return {{element.value, keepEmptyRowsZero(builder, total, op.getGraph())}};
}

Backward::KnownSums Backward::seedExtreme(AggregateOp op, FormulaGradient &derivative) {
  Term message = derivative.getYielded().front();
  FormulaBuilder &formula = *message.owner;
  Type type = getF32Type(op.getResult());
  Term compared = message;
  Value extreme = op.getResult();
  if (op.hasInput(Endpoint::Edge) && !rounds(op)) {
    // Messages that are computed again may differ in their last bits, so they get their own
    // extreme.
    compared = *makeRepeatable(op, message);
    extreme = formula.aggregate(ReductionForm::of(op), type, compared).getResult();
  }
  Term wins = compare(compared, Predicate::OEQ, formula.read(extreme));
  Term winners = formula.read(
      formula.aggregate({Reducer::Sum, op.getGraph()}, type, select(wins, 1.0, 0.0)).getResult());
  Term upstream = formula.read(getGradient(op.getResult()));
  Value share = formula.map(type, upstream / maximum(winners, 1.0));
  derivative.seed(message, select(wins, formula.read(share), 0.0), widthOf(share), /*gated=*/true);
  // What is merely added to all of a row's messages gets all the shares.
  KnownSums known;
  for (auto [element, slope] : findSlopes(op, formula, active))
    if (isAtDestination(element) && element.width() == widthOf(share) && slope.constant() == 1)
      known[element.value] = select(compare(winners, Predicate::OGT, 0.0), upstream, 0.0);
  return known;
}

Backward::KnownSums Backward::sumSlopes(AggregateOp op, FormulaBuilder &formula) {
  if (readsComputedEdges(op))
    return KnownSums();
  auto slopes = findSlopes(op, formula, active);
  auto own = llvm::filter_to_vector(slopes, [](auto entry) { return isOwnRow(entry.first); });
  auto isWideSource = [](Term term) {
    return term.input() && term.input()->endpoint == Endpoint::Source && term.width() > 1;
  };
  // Each sum of slopes is one more row to save for each node.
  if (own.size() != 1 || own.front().first.width() != widthOf(op.getResult()) ||
      llvm::none_of(formula.slice(own.front().second), isWideSource))
    return KnownSums();
  AggregateOp sum =
      formula.aggregate(ReductionForm::of(op), getF32Type(op.getResult()), own.front().second);
  forwardOps.push_back(sum);
  Term total = formula.read(getGradient(op.getResult())) * formula.read(sum.getResult());
  KnownSums known;
  for (auto [element, slope] : slopes)
    if (isAtDestination(element) && element.width() == total.width() && slope == own.front().second)
      known[element.value] = keepEmptyRowsZero(builder, total, op.getGraph());
  return known;
}

void Backward::visitAggregate(AggregateOp op) {
  FormulaBuilder formula(builder);
  FormulaGradient derivative(formula, op, active);
  if (isLinear(op.getReducer())) {
    for (auto [message, result] : llvm::zip(derivative.getYielded(), op->getResults()))
      if (Value gradient = getGradient(result))
        derivative.seed(message, formula.read(gradient), widthOf(gradient));
    return addFromEdges(ReductionForm::of(op), derivative, sumSlopes(op, formula));
  }
  if (!isSoftmax(op))
    return addFromEdges({Reducer::Sum, op.getGraph()}, derivative, seedExtreme(op, derivative));
  addFromEdges({Reducer::Sum, op.getGraph()}, derivative, seedSoftmax(op, derivative));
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
