#include "lib/Transforms/Fuse.h"

#include "llvm/ADT/SmallVectorExtras.h"

using namespace mlir;

namespace gnn {

bool isLinearIn(Term term, ArrayRef<Term> variables) {
  DenseSet<Value> dependent;
  DenseSet<Value> linear;
  for (Term part : term.owner->slice(term)) {
    Operation *op = part.op();
    bool isVariable = llvm::is_contained(variables, part);
    if (!isVariable && (!op || llvm::none_of(op->getOperands(), [&](Value operand) {
          return dependent.contains(operand);
        })))
      continue;
    dependent.insert(part.value);
    auto isFixed = [&](unsigned index) { return !dependent.contains(op->getOperand(index)); };
    auto isMultiple = [&](unsigned index) {
      return linear.contains(op->getOperand(index)) || part.operand(index).constant() == 0;
    };
    if (isVariable || (isa<arith::NegFOp>(op) && isMultiple(0)) ||
        (isa<arith::AddFOp, arith::SubFOp>(op) && isMultiple(0) && isMultiple(1)) ||
        (isa<arith::MulFOp, arith::DivFOp>(op) && isMultiple(0) && isFixed(1)) ||
        (isa<arith::MulFOp>(op) && isFixed(0) && isMultiple(1)) ||
        (isa<arith::SelectOp>(op) && isFixed(0) && isMultiple(1) && isMultiple(2)))
      linear.insert(part.value);
  }
  return linear.contains(term.value);
}

Term applyScales(Term term, const ReductionForm &reduction) {
  if (reduction.columnScale)
    term = term * term.owner->read(reduction.columnScale, Endpoint::Source);
  return reduction.rowScale ? term * term.owner->read(reduction.rowScale) : term;
}

bool fuseSoftmax(ImplicitLocOpBuilder &builder, Operation *op) {
  auto sum = dyn_cast<AggregateOp>(op);
  if (!sum || sum.getReducer() != Reducer::Sum || op->getNumResults() != 1 ||
      getSelfLoops(sum.getGraph()))
    return false;
  for (Value weights : sum.getInputs()) {
    auto softmax = weights.getDefiningOp<EdgeSoftmaxOp>();
    if (!softmax || getSelfLoops(softmax.getGraph()) ||
        getBaseGraph(softmax.getGraph()) != getBaseGraph(sum.getGraph()) ||
        isReversed(softmax.getGraph()) != isReversed(sum.getGraph()))
      continue;
    FormulaBuilder formula(builder);
    if (!isLinearIn(formula.inlineOp(op).front(), formula.read(weights, Endpoint::Edge)))
      continue;
    SmallVector<Term> unweighted = formula.inlineOp(op, [&](FormulaInput input) {
      return input.tensor == weights ? formula.number(1)
                                     : formula.read(input.tensor, input.endpoint);
    });
    Operation *fused =
        formula.aggregate({Reducer::Softmax, sum.getGraph()}, {sum.getType(), getF32Type(weights)},
                          {applyScales(unweighted.front(), ReductionForm::of(sum)),
                           formula.read(softmax.getScores(), Endpoint::Edge)});
    if (replaceIfSound(op, fused))
      return true;
  }
  return false;
}

bool mergeSoftmaxes(ImplicitLocOpBuilder &builder, Operation *op) {
  constexpr unsigned kMostResults = 5;
  auto second = dyn_cast<AggregateOp>(op);
  if (!isSoftmax(op) || second.getInputs().empty() || op->getNumResults() > 2 ||
      !op->getResult(1).use_empty())
    return false;
  // The first has read all that the second needs, so the merged op can take its place.
  auto fits = [&](Operation *other) {
    auto first = dyn_cast<AggregateOp>(other);
    return isSoftmax(other) && !isDecided(other) && other->isBeforeInBlock(op) &&
           !other->use_empty() && first.getGraph() == second.getGraph() &&
           other->getNumResults() > 2 && other->getNumResults() < kMostResults &&
           other->getResult(1).getType() == op->getResult(1).getType() &&
           llvm::is_contained({widthOf(first.getResult()), widthOf(op->getResult(1))},
                              widthOf(second.getResult())) &&
           llvm::all_of(
               second.getInputs(),
               [&](Value input) { return llvm::is_contained(first.getInputs(), input); });
  };
  for (Operation *first : llvm::filter_to_vector(second.getInputs().front().getUsers(), fits)) {
    builder.setInsertionPoint(first);
    FormulaBuilder formula(builder);
    SmallVector<Term> yielded = formula.inlineOp(first), own = formula.inlineOp(op);
    if (own[1] != yielded[1])
      continue;
    yielded.push_back(own.front());
    SmallVector<Type> types(first->getResultTypes());
    types.push_back(second.getType());
    AggregateOp merged = formula.aggregate(ReductionForm::of(second), types, yielded);
    if (replaceIfSound(first, merged)) {
      second.getResult().replaceAllUsesWith(merged->getResults().back());
      return true;
    }
  }
  return false;
}

bool expandSoftmax(ImplicitLocOpBuilder &builder, Operation *op) {
  auto softmax = dyn_cast<EdgeSoftmaxOp>(op);
  if (!softmax)
    return false;
  FormulaBuilder formula(builder);
  auto reduce = [&](Reducer reducer, Term message) {
    return formula.read(
        formula.aggregate({reducer, softmax.getGraph()}, getF32Type(softmax), message).getResult());
  };
  Term score = formula.read(softmax.getScores(), Endpoint::Edge);
  Term weight = apply<math::ExpOp>(score - reduce(Reducer::Max, score));
  return replaceIfSound(op, formula.edgeMap(softmax.getGraph(), softmax.getType(),
                                            weight / reduce(Reducer::Sum, weight)));
}

} // namespace gnn
