#include "lib/Transforms/OrderProducts.h"

#include "gnn/Passes.h"
#include "lib/Analysis/Upgrade.h"
#include "lib/Transforms/TypedProducts.h"

using namespace mlir;

namespace gnn {

#define GEN_PASS_DEF_ORDERPRODUCTSPASS
#include "gnn/Passes.h.inc"

namespace {

/// Ops that do the same linear thing to each column of `features`.
struct Propagation {
  Value getResult() { return self ? Value(self.getResult()) : sum.getResult(); }

  /// Makes it work on other features, of any width.
  void setFeatures(Value other) {
    features.replaceUsesWithIf(other, [&](OpOperand &use) { return has(use.getOwner()); });
    features = other;
    sum->getResult(0).setType(other.getType());
    getResult().setType(other.getType());
  }

  bool has(Operation *op) { return op == sum || op == self; }

  Value features;
  AggregateOp sum;
  /// Null if nothing of a node's own features is added.
  MapOp self;
};

std::optional<Propagation> matchSum(Operation *op) {
  auto sum = dyn_cast_or_null<AggregateOp>(op);
  if (!sum || isDecided(sum))
    return std::nullopt;
  auto [features, weights] = sum.matchProduct();
  if (!features || features.getType() != sum.getType() || (weights && widthOf(weights) > 1))
    return std::nullopt;
  return Propagation{features, sum, nullptr};
}

/// Extends a sum over the one map that reads it, if that adds a self term and does nothing else.
bool addSelfTerm(Propagation &propagation) {
  Value sum = propagation.sum.getResult();
  auto map = sum.hasOneUse() ? dyn_cast<MapOp>(*sum.user_begin()) : nullptr;
  if (!map || isDecided(map) || map.getType() != sum.getType() ||
      !llvm::is_contained(map.getInputs(), propagation.features) ||
      FormulaShape(map).joinsFeatures || llvm::any_of(map.getInputs(), [&](Value input) {
        return input != sum && input != propagation.features && widthOf(input) > 1;
      }))
    return false;
  ImplicitLocOpBuilder builder(map.getLoc(), map);
  FormulaBuilder formula(builder);
  if (!isLinearIn(formula.inlineOp(map).front(),
                  {formula.read(sum), formula.read(propagation.features)}))
    return false;
  propagation.self = map;
  return true;
}

std::optional<Propagation> matchEndingIn(Value result) {
  auto map = result.getDefiningOp<MapOp>();
  if (!map)
    return matchSum(result.getDefiningOp());
  for (Value input : map.getInputs())
    if (auto propagation = matchSum(input.getDefiningOp());
        propagation && addSelfTerm(*propagation))
      return propagation;
  return std::nullopt;
}

CombineOp copyProduct(OpBuilder builder, CombineOp combine, Value features) {
  auto copy = cast<CombineOp>(builder.clone(*combine));
  copy.getFeaturesMutable().assign(features);
  return copy;
}

struct OrderProducts : impl::OrderProductsPassBase<OrderProducts> {
  void runOnOperation() override {
    if (failed(upgradeSyntax(getOperation())))
      return signalPassFailure();
    for (auto model : getOperation().getOps<func::FuncOp>())
      if (failed(orderProducts(model)))
        return signalPassFailure();
  }
};

} // namespace

CombineOp moveBeforeAggregation(CombineOp combine) {
  std::optional<Propagation> propagation = matchEndingIn(combine.getFeatures());
  if (!propagation || isDecided(combine) || !combine.getFeatures().hasOneUse())
    return nullptr;
  // The weight may be made after the sum.
  propagation->sum->moveBefore(combine);
  if (propagation->self)
    propagation->self->moveBefore(combine);
  CombineOp moved = copyProduct(OpBuilder(propagation->sum), combine, propagation->features);
  propagation->setFeatures(moved);
  combine.replaceAllUsesWith(propagation->getResult());
  combine.erase();
  return moved;
}

CombineOp moveAfterAggregation(CombineOp combine) {
  for (Operation *user : combine->getUsers()) {
    std::optional<Propagation> propagation = matchSum(user);
    if (!propagation || propagation->features != combine.getResult() || isDecided(combine))
      continue;
    addSelfTerm(*propagation);
    if (!llvm::all_of(combine->getUsers(), [&](Operation *op) { return propagation->has(op); }))
      continue;
    Value result = propagation->getResult();
    propagation->setFeatures(combine.getFeatures());
    CombineOp moved =
        copyProduct(OpBuilder(result.getDefiningOp()->getNextNode()), combine, result);
    result.replaceAllUsesExcept(moved, moved);
    combine.erase();
    return moved;
  }
  return nullptr;
}

LogicalResult orderProducts(func::FuncOp model, FuseFor purpose, ValueRange wrt) {
  auto narrowAggregations = [&] {
    bool hasMoved = false;
    for (CombineOp combine : llvm::to_vector(model.getOps<CombineOp>())) {
      int64_t growth = widthOf(combine) - widthOf(combine.getFeatures());
      auto move = growth < 0 ? moveBeforeAggregation : moveAfterAggregation;
      for (CombineOp moved = growth != 0 ? move(combine) : nullptr; moved; moved = move(moved))
        hasMoved = true;
    }
    return hasMoved;
  };
  // A move may leave two maps side by side.
  while (narrowAggregations() || moveTypedProducts(model, wrt))
    if (failed(fusePrimitives(model, purpose)))
      return failure();
  return success();
}

} // namespace gnn
