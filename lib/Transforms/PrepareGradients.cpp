#include "lib/Analysis/Chains/Times.h"
#include "lib/Transforms/Fuse.h"
#include "lib/Transforms/Gradients.h"
#include "lib/Transforms/OrderProducts.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/SmallVectorExtras.h"

using namespace mlir;

namespace gnn {
namespace {

/// Whether the result holds the winning message itself.
bool isExact(AggregateOp op, Term message) {
  Type element = op.getType().getElementType();
  return !op.getRowScale() && !op.getColumnScale() && message.input() &&
         message.input()->endpoint != Endpoint::Edge &&
         (element.isF32() || element == getElementTypeOrSelf(message.input()->tensor));
}

LogicalResult prepare(AggregateOp op, const DenseSet<Value> &active) {
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  FormulaBuilder formula(builder);
  ReductionForm reduction = ReductionForm::of(op);
  bool isExtreme = !isLinear(op.getReducer());
  auto take = [&](Value &scale) {
    return isExtreme || active.contains(scale) ? std::exchange(scale, nullptr) : nullptr;
  };
  Value rowScale = take(reduction.rowScale);
  Value columnScale = take(reduction.columnScale);
  if ((!isExtreme || isFoundAgain(op)) && !rowScale && !columnScale)
    return success();

  // A sparse product stays one, of scaled features.
  Value features = columnScale ? op.matchProduct().features : nullptr;
  SmallVector<Term> messages = formula.inlineOp(op, [&](FormulaInput input) {
    if (input.tensor == features && input.endpoint == Endpoint::Source)
      input.tensor =
          formula.map(getF32Type(features), formula.read(features) * formula.read(columnScale));
    return formula.read(input.tensor, input.endpoint);
  });
  if (columnScale && !features)
    for (Term &message : messages)
      message = message * formula.read(columnScale, Endpoint::Source);
  if (isExtreme) {
    if (isExact(op, messages.front()))
      return success();
    FailureOr<Term> repeatable = makeRepeatable(op, messages.front());
    if (failed(repeatable))
      return failure();
    messages.front() = *repeatable;
  }

  SmallVector<Type> types;
  for (Value result : op->getResults())
    types.push_back(isExtreme || rowScale ? getF32Type(result) : result.getType());
  AggregateOp prepared = formula.aggregate(reduction, types, messages);
  for (auto [result, unscaled] : llvm::zip(op->getResults(), prepared->getResults())) {
    Term element = formula.read(unscaled);
    if (rowScale)
      element = keepEmptyRowsZero(builder, element * formula.read(rowScale), op.getGraph());
    result.replaceAllUsesWith(element.op() || unscaled.getType() != result.getType()
                                  ? Value(formula.map(result.getType(), element))
                                  : unscaled);
  }
  return success();
}

/// Beside a score of 1000, a logarithm in f32 keeps four digits of the sum; beside a mask, none.
void addCorrection(AggregateOp op) {
  if (op.getNumResults() > 2)
    return;
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  FormulaBuilder formula(builder);
  Type statistics = op->getResult(1).getType();
  AggregateOp corrected = formula.aggregate(
      ReductionForm::of(op), {op.getType(), statistics, statistics}, formula.inlineOp(op));
  op->replaceAllUsesWith(corrected->getResults().drop_back());
}

} // namespace

bool isFoundAgain(AggregateOp op) {
  return !getSelfLoops(op.getGraph()) && !rounds(op) &&
         llvm::any_of(getRowInputs(op), [](RowInput input) {
           auto product = input.first.getDefiningOp<CombineOp>();
           return product && input.second == Endpoint::Edge && product->hasOneUse() &&
                  paysToRecompute(product.getOperation());
         });
}

FailureOr<Term> makeRepeatable(AggregateOp op, Term message) {
  FormulaBuilder &formula = *message.owner;
  DenseMap<Value, Term> rounded;
  for (Term term : formula.slice(message)) {
    Term copy = term;
    if (isa_and_present<HeadSumOp>(term.op())) {
      // The order of its additions depends on the schedule, so it is computed once and stored.
      if (getSelfLoops(op.getGraph()))
        return op.emitOpError("can't be differentiated: it takes the ")
               << stringifyReducer(op.getReducer()) << " of a gnn.head_sum over added self loops";
      Type type = getF32Rows(op.getContext(), term.width());
      copy = formula.read(formula.edgeMap(op.getGraph(), type, term), Endpoint::Edge);
    } else if (Operation *step = term.op()) {
      copy = formula.clone(step, llvm::map_to_vector(step->getOperands(), [&](Value value) {
                             return rounded.at(value);
                           }));
      if (copy.op() && copy.value.getType().isF32() &&
          !isa<arith::ConstantOp, arith::SelectOp, gnn::RoundOp>(copy.op()))
        copy = apply<gnn::RoundOp>(copy);
    }
    // This keeps an edge map's result stored, where fusion would compute it without rounding.
    if (copy.input() && copy.input()->endpoint == Endpoint::Edge)
      copy = apply<gnn::RoundOp>(copy);
    rounded[term.value] = copy;
  }
  return rounded.at(message.value);
}

Value weighLike(AggregateOp softmax, Type type, Term message, Term score) {
  return message.owner
      ->aggregate(ReductionForm::of(softmax), {type, softmax->getResult(1).getType()},
                  {message, score})
      .getResult();
}

void separateReducers(func::FuncOp model) {
  for (AggregateOp op : llvm::to_vector(model.getOps<AggregateOp>())) {
    if (!op.isMerged())
      continue;
    ImplicitLocOpBuilder builder(op.getLoc(), op);
    FormulaBuilder formula(builder);
    SmallVector<Term> yielded = formula.inlineOp(op);
    if (isSoftmax(op)) {
      ResultRange first = op->getResults().take_front(3);
      first.replaceAllUsesWith(
          formula.aggregate(ReductionForm::of(op), first.getTypes(), {yielded[0], yielded[1]}));
      for (auto [sum, message] :
           llvm::zip(op->getResults().drop_front(3), llvm::drop_begin(yielded, 2)))
        sum.replaceAllUsesWith(weighLike(op, sum.getType(), message, yielded[1]));
    } else {
      for (auto [index, result, message] : llvm::enumerate(op->getResults(), yielded))
        result.replaceAllUsesWith(
            formula.aggregate({op.getReducerOf(index), op.getGraph()}, result.getType(), message)
                .getResult());
    }
    op.erase();
  }
}

LogicalResult aggregateConstantsFirst(func::FuncOp model, ValueRange wrt) {
  DenseSet<Value> active = findDependents(model, wrt);
  auto products = llvm::filter_to_vector(model.getOps<CombineOp>(), [&](CombineOp product) {
    // One pass over the wider rows replaces two over the narrower. In float16, the sum of a
    // product's operands could overflow where that of its results doesn't.
    return !active.contains(product.getFeatures()) && active.contains(product.getWeight()) &&
           2 * widthOf(product.getFeatures()) <= 3 * widthOf(product) &&
           !product.getType().getElementType().isF16();
  });
  bool hasMoved = false;
  for (CombineOp product : products)
    while ((product = moveAfterAggregation(product)))
      hasMoved = true;
  return hasMoved ? fusePrimitives(model, FuseFor::Differentiating) : success();
}

LogicalResult prepareAggregations(func::FuncOp model, ValueRange wrt) {
  DenseSet<Value> active = findDependents(model, wrt);
  // Going backwards, no op's operands have been replaced by values that `active` doesn't know.
  auto aggregates = llvm::to_vector(model.getOps<AggregateOp>());
  for (AggregateOp op : llvm::reverse(aggregates)) {
    if (!active.contains(op.getResult()))
      continue;
    if (isSoftmax(op))
      addCorrection(op);
    else if (failed(prepare(op, active)))
      return failure();
  }
  eraseUnusedOps(model);
  return success();
}

} // namespace gnn
