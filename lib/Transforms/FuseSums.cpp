// Turns sums into sparse products where it can, and lets the others share a pass over the edges.
#include "lib/Analysis/Epilogues.h"
#include "lib/Transforms/Fuse.h"
#include "lib/Transforms/Lifetimes.h"

#include "mlir/Analysis/TopologicalSortUtils.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace gnn {

Value towards(ImplicitLocOpBuilder &builder, Endpoint end, Value graph) {
  if (end == Endpoint::Destination)
    return graph;
  auto reversed = graph.getDefiningOp<ReverseOp>();
  return reversed ? reversed.getGraph() : ReverseOp::create(builder, graph.getType(), graph);
}

Term keepEmptyRowsZero(ImplicitLocOpBuilder &builder, Term term, Value graph) {
  // Self loops don't rule an empty row out, since the graph may be rectangular.
  Term degree = term.owner->read(DegreeOp::create(builder, getF32Rows(graph.getContext()), graph));
  return select(compare(degree, Predicate::OGT, 0.0), term, 0.0);
}

Term isolateEmptyRows(ImplicitLocOpBuilder &builder, Term term, Value graph) {
  SmallVector<Term> steps = term.owner->slice(term);
  if (llvm::count_if(steps, [](Term step) { return !step.op(); }) < 2)
    return keepEmptyRowsZero(builder, term, graph);
  Term masked = term.owner->substitute(term, [&](Term step) {
    return step.op() ? Term() : keepEmptyRowsZero(builder, step, graph);
  });
  return keepEmptyRowsZero(builder, masked, graph);
}

namespace {

/// Each result of a sum takes its own accumulators.
constexpr unsigned kMaxMergedSums = 4;
/// Repeated squaring has exponentially many factors.
constexpr int kMaxProductDepth = 8;

/// A message's factors, by what they vary with. Each is null if there is none.
class Factors {
public:
  explicit Factors(ArrayRef<int64_t> shape) : shape(shape) {}

  /// Fails if a factor has no place in or around a sparse product.
  bool add(Term term, bool divides = false, int depth = 0) {
    bool atSource = false;
    bool atDestination = false;
    bool atEdge = false;
    for (Term part : term.owner->slice(term)) {
      Endpoint at = part.op() ? Endpoint::Parameter : part.input()->endpoint;
      bool needsEdge = isa_and_present<IsLoopOp, RandomOp>(part.op());
      atSource |= at == Endpoint::Source || needsEdge;
      atDestination |= at == Endpoint::Destination || needsEdge;
      atEdge |= at == Endpoint::Edge;
    }
    if (!atSource && !atEdge)
      return multiply(destination, term, divides);
    if (term.width() == 1 && !atDestination && atSource != atEdge)
      return multiply(atSource ? source : edge, term, divides);
    if (depth < kMaxProductDepth && isa_and_present<arith::MulFOp, arith::DivFOp>(term.op()))
      return add(term.operand(0), divides, depth + 1) &&
             add(term.operand(1), divides != isa<arith::DivFOp>(term.op()), depth + 1);
    if (isa_and_present<arith::NegFOp>(term.op()))
      return add(term.operand(0), divides, depth) &&
             multiply(destination, term.owner->number(-1), false);
    if (features || divides || term.op() || !atSource ||
        cast<ShapedType>(term.input()->tensor.getType()).getShape() != shape)
      return false;
    features = term;
    return true;
  }

  Term features;
  Term source;
  Term edge;
  /// With parameters and constants.
  Term destination;

private:
  static bool multiply(Term &product, Term factor, bool divides) {
    if (!product)
      product = factor.owner->number(1);
    product = divides ? product / factor : product * factor;
    return true;
  }

  ArrayRef<int64_t> shape;
};

/// A `tensor<?>` that holds a one-value term, times `scale` if there is one.
Value storeScalars(Term term, Value scale, Endpoint endpoint) {
  if (!term)
    return scale;
  if (scale)
    term = term * term.owner->read(scale, endpoint);
  Type scalars = getF32Rows(term.value.getContext());
  if (auto input = term.input(); input && getF32Type(input->tensor) == scalars)
    return input->tensor;
  return term.owner->map(scalars, term);
}

/// Whether weights that are computed beforehand are the same weights, and stay there.
bool canStoreWeights(Term weight, AggregateOp sum, Term features) {
  return !getSelfLoops(sum.getGraph()) && getElementTypeOrSelf(features.input()->tensor).isF32() &&
         llvm::none_of(weight.owner->slice(weight), [](Term part) {
           return part.input() && comesFromEdgeOp(part.input()->tensor);
         });
}

bool isMergeable(AggregateOp op) {
  return op && (isLinear(op.getReducer()) || isExtreme(op.getReducer())) && !isDecided(op) &&
         !op->use_empty() && !(op.matchProduct().features && widthOf(op.getResult()) > 1);
}

bool areLikeSums(AggregateOp first, AggregateOp second) {
  return isLinear(first.getReducer()) && !first.getOtherReducers() &&
         ReductionForm::of(first) == ReductionForm::of(second);
}

bool areUnscaled(AggregateOp first, AggregateOp second) {
  return first.getGraph() == second.getGraph() && !first.getRowScale() && !first.getColumnScale() &&
         !second.getRowScale() && !second.getColumnScale();
}

/// Whether both read the same wide row on every edge.
bool shareWideInput(AggregateOp first, AggregateOp second) {
  FormulaShape shape(first);
  for (auto [index, input] : llvm::enumerate(first.getInputs())) {
    Endpoint endpoint = first.getEndpoint(index);
    if (widthOf(input) <= shape.heads ||
        (endpoint != Endpoint::Source && endpoint != Endpoint::Edge))
      continue;
    for (auto [otherIndex, other] : llvm::enumerate(second.getInputs()))
      if (other == input && second.getEndpoint(otherIndex) == endpoint)
        return true;
  }
  return false;
}

/// The aggregations before `op`, in order, that take one of its inputs with wide rows.
SmallVector<AggregateOp> findSiblings(AggregateOp op) {
  llvm::SetVector<AggregateOp> found;
  for (Value input : op.getInputs()) {
    if (widthOf(input) == 1 || !hasRows(input))
      continue;
    for (Operation *user : input.getUsers())
      if (isa<AggregateOp>(user) && user->getBlock() == op->getBlock() && user->isBeforeInBlock(op))
        found.insert(cast<AggregateOp>(user));
  }
  SmallVector<AggregateOp> siblings(found.getArrayRef());
  llvm::sort(siblings, [](AggregateOp a, AggregateOp b) { return a->isBeforeInBlock(b); });
  return siblings;
}

bool isComputedFrom(Operation *op, Operation *earlier) {
  llvm::SetVector<Operation *> needed;
  needed.insert(op);
  for (size_t next = 0; next < needed.size(); ++next)
    for (Operation *member : getMembers(needed[next]))
      for (Value operand : member->getOperands())
        if (Operation *maker = operand.getDefiningOp();
            maker && !getKernelOp(maker)->isBeforeInBlock(earlier))
          needed.insert(getKernelOp(maker));
  return needed.contains(earlier);
}

bool mergeWithSibling(ImplicitLocOpBuilder &builder, Operation *op,
                      bool (*fitTogether)(AggregateOp, AggregateOp)) {
  // The result must be within the limit on a model's text, since an executable holds that.
  constexpr size_t kMostSteps = 1000;
  auto second = dyn_cast<AggregateOp>(op);
  if (!isMergeable(second))
    return false;
  for (AggregateOp first : findSiblings(second)) {
    if (!isMergeable(first) || !fitTogether(first, second) || !shareWideInput(first, second) ||
        first->getNumResults() + op->getNumResults() > kMaxMergedSums ||
        countSteps(first) + countSteps(op) > kMostSteps || keepsRowsWaitingFor(first, second) ||
        isComputedFrom(op, first))
      continue;
    FormulaBuilder formula(builder);
    SmallVector<Term> messages;
    SmallVector<Type> types;
    SmallVector<Attribute> reducers;
    for (AggregateOp part : {first, second}) {
      messages.append(formula.inlineOp(part));
      llvm::append_range(types, part->getResultTypes());
      for (unsigned result : llvm::seq(part.getNumResults()))
        reducers.push_back(builder.getAttr<ReducerAttr>(part.getReducerOf(result)));
    }
    AggregateOp merged = formula.aggregate(ReductionForm::of(first), types, messages);
    if (!areLikeSums(first, second))
      merged.setOtherReducersAttr(builder.getArrayAttr(ArrayRef(reducers).drop_front()));
    if (replaceIfSound(first, merged)) {
      op->replaceAllUsesWith(merged->getResults().take_back(op->getNumResults()));
      // The first sum's users may be before the second.
      sortTopologically(op->getBlock());
      return true;
    }
  }
  return false;
}

} // namespace

bool formSparseProduct(ImplicitLocOpBuilder &builder, Operation *op, FuseFor purpose) {
  auto sum = dyn_cast<AggregateOp>(op);
  if (!sum || !isLinear(sum.getReducer()) || op->getNumResults() != 1 ||
      widthOf(sum.getResult()) == 1 || sum.matchProduct().features)
    return false;
  FormulaBuilder formula(builder);
  Factors factors(sum.getType().getShape());
  if (!factors.add(formula.inlineOp(op).front()) || !factors.features)
    return false;
  Term message = factors.features;
  if (Term weight = factors.edge) {
    if (weight.op() && !canStoreWeights(weight, sum, factors.features))
      return false;
    message = message * formula.read(storeScalars(weight, nullptr, Endpoint::Edge), Endpoint::Edge);
  }
  ReductionForm reduction = ReductionForm::of(sum);
  if (factors.source && purpose == FuseFor::Differentiating)
    factors.source = isolateEmptyRows(builder, factors.source,
                                      towards(builder, Endpoint::Source, sum.getGraph()));
  reduction.columnScale = storeScalars(factors.source, reduction.columnScale, Endpoint::Source);
  auto mask = purpose == FuseFor::Differentiating ? isolateEmptyRows : keepEmptyRowsZero;
  Term after = factors.destination;
  if (after && after.width() > 1) {
    Value product = formula.aggregate(reduction, getF32Type(sum.getResult()), message).getResult();
    after = mask(builder, formula.read(product) * after, sum.getGraph());
    return replaceIfSound(op, formula.map(sum.getType(), after));
  }
  // The mask also gives its rows to a scale that is the same for all.
  if (after)
    reduction.rowScale = storeScalars(mask(builder, after, sum.getGraph()), reduction.rowScale,
                                      Endpoint::Destination);
  return replaceIfSound(op, formula.aggregate(reduction, sum.getType(), message));
}

bool sumMessagesTogether(ImplicitLocOpBuilder &builder, Operation *op) {
  auto sum = dyn_cast<AggregateOp>(op);
  if (!sum || !isLinear(sum.getReducer()) || sum.getOtherReducers())
    return false;
  // The sum in a map that a result goes into, and nothing else.
  auto findTotal = [](Value result) -> Value {
    auto map = result.hasOneUse() ? dyn_cast<MapOp>(*result.user_begin()) : nullptr;
    return map && !isDecided(map) && result.getType() == map.getType() &&
                   getElementTypeOrSelf(result).isF32()
               ? findWholeSum(map.getBody()->getArgument(result.use_begin()->getOperandNumber()))
               : nullptr;
  };
  for (OpResult second : op->getResults())
    for (OpResult first : op->getResults().take_front(second.getResultNumber())) {
      if (!findTotal(first) || findTotal(first) != findTotal(second))
        continue;
      FormulaBuilder formula(builder);
      SmallVector<Term> messages = formula.inlineOp(op);
      messages[first.getResultNumber()] += messages[second.getResultNumber()];
      AggregateOp joined =
          formula.aggregate(ReductionForm::of(sum), op->getResultTypes(), messages);
      auto map = cast<MapOp>(*second.user_begin());
      BlockArgument dropped = map.getBody()->getArgument(second.use_begin()->getOperandNumber());
      Operation *addition = *dropped.user_begin();
      addition->getResult(0).replaceAllUsesWith(
          addition->getOperand(addition->getOperand(0) == dropped));
      addition->erase();
      op->replaceAllUsesWith(joined);
      return true;
    }
  return false;
}

bool mergeSiblingSums(ImplicitLocOpBuilder &builder, Operation *op) {
  return mergeWithSibling(builder, op, areLikeSums);
}

bool mergeReducers(ImplicitLocOpBuilder &builder, Operation *op) {
  return mergeWithSibling(builder, op, areUnscaled);
}

} // namespace gnn
