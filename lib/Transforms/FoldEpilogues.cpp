#include "dialects/GNN/Formula.h"
#include "gnn/Passes.h"
#include "lib/Analysis/Chains/Schedule.h"
#include "lib/Analysis/CostModel.h"
#include "lib/Analysis/Epilogues.h"
#include "lib/Analysis/Model.h"
#include "lib/Analysis/Upgrade.h"
#include "lib/Transforms/Fuse.h"
#include "lib/Transforms/FuseChains.h"
#include "lib/Transforms/Lifetimes.h"
#include "lib/Transforms/OrderProducts.h"
#include "lib/Transforms/TypedKernels.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace gnn {

#define GEN_PASS_DEF_FOLDEPILOGUESPASS
#include "gnn/Passes.h.inc"

namespace {

bool takesProduct(Operation *aggregation, CombineOp combine) {
  auto aggregate = dyn_cast<AggregateOp>(aggregation);
  return aggregate && !aggregate.getScheduleAttr() &&
         getProductObstacle(aggregate, combine).empty() &&
         paysToFuseProduct(aggregate, combine, getProfile(aggregate.getGraph()));
}

/// Puts `op` right after `kernel`, by moving either, unless other ops must come between.
bool bringTogether(Operation *kernel, Operation *op) {
  auto isReady = [&](Value operand) {
    Operation *maker = operand.getDefiningOp();
    return !maker || !kernel->isBeforeInBlock(maker);
  };
  if (llvm::all_of(op->getOperands(), isReady)) {
    op->moveAfter(kernel);
    return true;
  }
  // To wait, an edge map would keep all of its inputs instead of its one result.
  if (isa<EdgeMapOp>(getMembers(kernel).front()) || keepsRowsWaitingFor(kernel, op))
    return false;
  for (Operation *user : kernel->getUsers())
    if (op->getBlock()->findAncestorOpInBlock(*user)->isBeforeInBlock(op))
      return false;
  kernel->moveBefore(op);
  return true;
}

/// The ops, in order, that take a result of a kernel or share rows with its first map. They come
/// later, or are sums that can wait. None is in a fusion.
SmallVector<Operation *> findCandidates(Operation *kernel) {
  SmallVector<Operation *> members = getMembers(kernel);
  SmallVector<Value> tensors(kernel->getResults());
  if (auto map = dyn_cast<MapOp>(members.front()))
    for (Value input : map.getInputs())
      if (hasRows(input))
        tensors.push_back(input);
  SmallVector<Operation *> candidates;
  for (Value tensor : tensors)
    for (Operation *user : tensor.getUsers())
      if (user->getBlock() == kernel->getBlock() &&
          (kernel->isBeforeInBlock(user) ||
           (isa<SumRowsOp>(user) && isOnlyReturned(user->getResult(0)))))
        candidates.push_back(user);
  llvm::sort(candidates, std::mem_fn(&Operation::isBeforeInBlock));
  return candidates;
}

bool foldNext(Operation *leader) {
  Operation *kernel = getKernelOp(leader);
  SmallVector<Operation *> members = getMembers(kernel);
  for (Operation *op : findCandidates(kernel)) {
    if ((isa<EdgeMapOp>(op) && !isa<EdgeMapOp>(leader)) || !getFusingObstacle(members, op).empty())
      continue;
    auto combine = dyn_cast<CombineOp>(op);
    if ((combine && !takesProduct(leader, combine)) || !bringTogether(kernel, op))
      continue;
    dissolveFusion(kernel);
    members.push_back(op);
    createFusion(members);
    return true;
  }
  return false;
}

template <typename Leader>
void foldInto(func::FuncOp model, bool (*accepts)(Operation *) = nullptr) {
  SmallVector<Operation *> leaders;
  for (Operation &kernel : model.getOps())
    if (Operation *first = getMembers(&kernel).front();
        isa<Leader>(first) && !getChainSchedule(first) && (!accepts || accepts(first)))
      leaders.push_back(first);
  // An earlier leader may have taken a later one.
  for (Operation *leader : leaders)
    while (!isFused(leader) && foldNext(leader)) {
    }
}

/// A bias's gradient sums the rows that its weight's gradient reads anyway.
void foldIntoOuter(Operation *sum) {
  SmallVector<Operation *> outers;
  for (Operation *user : sum->getOperands().back().getUsers())
    if (isa<OuterOp, TypedOuterOp>(user) && user->getBlock() == sum->getBlock())
      outers.push_back(user);
  llvm::sort(outers, std::mem_fn(&Operation::isBeforeInBlock));
  for (Operation *outer : outers) {
    auto comesLater = [&](Operation *user) {
      return outer->isBeforeInBlock(sum->getBlock()->findAncestorOpInBlock(*user));
    };
    if (!getFusingObstacle(outer, sum).empty() || !llvm::all_of(sum->getUsers(), comesLater))
      continue;
    sum->moveAfter(outer);
    createFusion({outer, sum});
    return;
  }
}

/// A gather would load the scale for each edge, and tiles would make a scaled copy of the rows.
void moveScaleToProduct(AggregateOp sum) {
  Value features = sum.matchProduct().features, scale = sum.getColumnScale();
  auto product = features && scale ? features.getDefiningOp<CombineOp>() : nullptr;
  // In f16, a small scale would flush the rows to zero.
  if (!product || !product->hasOneUse() || isDecided(product) || !lacksSchedule(sum) ||
      getElementTypeOrSelf(features).isF16())
    return;
  ImplicitLocOpBuilder builder(sum.getLoc(), getKernelOp(sum));
  FormulaBuilder formula(builder);
  MapOp scaled = formula.map(features.getType(), formula.read(features) * formula.read(scale));
  sum->replaceUsesOfWith(features, scaled);
  if (hasOwnKernel(product) ||
      !chooseChains({product, scaled}, ChainRows::Nodes, std::nullopt).empty()) {
    sum.getColumnScaleMutable().clear();
    return;
  }
  scaled.replaceAllUsesWith(features);
  scaled.erase();
}

/// Then no product is stored for the next one's kernel to add.
void foldAddedProducts(MapOp map) {
  SmallVector<Operation *> members;
  for (Value input : map.getInputs()) {
    auto product = input.getDefiningOp<CombineOp>();
    if (!product || isDecided(product) || llvm::is_contained(members, product))
      continue;
    members.push_back(product);
    if (!areOnlyAdded(members))
      members.pop_back();
  }
  if (members.size() < 2 || !getFusingObstacle(members, map).empty())
    return;
  for (Operation *product : members)
    product->moveBefore(map);
  members.push_back(map);
  createFusion(members);
}

struct FoldEpilogues : impl::FoldEpiloguesPassBase<FoldEpilogues> {
  void runOnOperation() override {
    if (failed(upgradeSyntax(getOperation())))
      return signalPassFailure();
    for (auto model : getOperation().getOps<func::FuncOp>()) {
      prepareTypedKernels(model);
      if (failed(repeatCheapProducts(model)) || failed(fuseChains(model, ChainRows::Edges)))
        return signalPassFailure();
      for (AggregateOp sum : llvm::to_vector(model.getOps<AggregateOp>()))
        foldIntoOuter(sum);
      // A square weight costs the same on either side, but only after can it join the kernel.
      for (CombineOp combine : llvm::to_vector(model.getOps<CombineOp>()))
        if (widthOf(combine) == widthOf(combine.getFeatures()) &&
            llvm::any_of(combine->getUsers(),
                         [&](Operation *user) { return takesProduct(user, combine); }))
          moveAfterAggregation(combine);
      foldInto<AggregateOp>(model);
      model.walk(moveScaleToProduct);
      if (failed(fuseChains(model, ChainRows::Nodes)))
        return signalPassFailure();
      // One that is summed by destination goes in that aggregation's kernel instead.
      foldInto<EdgeMapOp>(model, [](Operation *map) {
        return llvm::none_of(map->getUsers(), llvm::IsaPred<AggregateOp>);
      });
      // A map that reads the same rows as these, such as a layer norm's gradient, needn't be
      // stored.
      foldInto<MapOp>(model, [](Operation *map) {
        FormulaShape shape(map);
        return shape.joinsFeatures && shape.heads == 1;
      });
      for (MapOp map : llvm::to_vector(model.getOps<MapOp>()))
        foldAddedProducts(map);
      foldInto<CombineOp>(model);
      for (AggregateOp sum : llvm::to_vector(model.getOps<AggregateOp>()))
        storeEdgesWhileSumming(sum);
      for (SumRowsOp sum : llvm::to_vector(model.getOps<SumRowsOp>()))
        foldIntoOuter(sum);
      foldInto<MapOp>(model);
      hoistOuters(model);
    }
  }
};

} // namespace
} // namespace gnn
