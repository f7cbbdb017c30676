#include "gnn/Passes.h"
#include "lib/Analysis/CostModel.h"
#include "lib/Analysis/Epilogues.h"
#include "lib/Analysis/Model.h"
#include "lib/Transforms/OrderProducts.h"

#include "llvm/ADT/TypeSwitch.h"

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

/// Puts `op` right after the ops of a kernel, by moving either, unless other ops must come between.
bool bringTogether(ArrayRef<Operation *> kernel, Operation *op) {
  auto isReady = [&](Value operand) {
    Operation *maker = operand.getDefiningOp();
    return !maker || !kernel.back()->isBeforeInBlock(maker);
  };
  if (llvm::all_of(op->getOperands(), isReady)) {
    op->moveAfter(kernel.back());
    return true;
  }
  for (Operation *member : kernel)
    for (Operation *user : member->getUsers())
      if (Operation *reader = op->getBlock()->findAncestorOpInBlock(*user);
          !llvm::is_contained(kernel, reader) && reader->isBeforeInBlock(op))
        return false;
  for (Operation *member : kernel)
    member->moveBefore(op);
  return true;
}

/// The later ops, in order, that take the last result of a kernel or share rows with its first map.
SmallVector<Operation *> findCandidates(ArrayRef<Operation *> kernel) {
  SmallVector<Value> tensors{kernel.back()->getResult(0)};
  if (auto map = dyn_cast<MapOp>(kernel.front()))
    for (Value input : map.getInputs())
      if (hasDynamicRows(cast<RankedTensorType>(input.getType())))
        tensors.push_back(input);
  SmallVector<Operation *> candidates;
  for (Value tensor : tensors)
    for (Operation *user : tensor.getUsers())
      if (user->getBlock() == kernel.back()->getBlock() && kernel.back()->isBeforeInBlock(user))
        candidates.push_back(user);
  llvm::sort(candidates, std::mem_fn(&Operation::isBeforeInBlock));
  return candidates;
}

bool foldNext(Operation *leader) {
  SmallVector<Operation *> kernel{leader};
  kernel.append(getFusedOps(leader));
  for (Operation *op : findCandidates(kernel)) {
    if (isFused(op) || isFused(op->getNextNode()) ||
        !getFusingObstacle(leader, kernel.back(), op).empty())
      continue;
    auto combine = dyn_cast<CombineOp>(op);
    if ((combine && !takesProduct(leader, combine)) || !bringTogether(kernel, op))
      continue;
    TypeSwitch<Operation *>(op).Case<MapOp, CombineOp, SumRowsOp>(
        [](auto typed) { typed.setFused(true); });
    return true;
  }
  return false;
}

template <typename... Leaders>
void foldInto(func::FuncOp model) {
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(model.getOps())))
    while (isa<Leaders...>(op) && !isFused(op) && foldNext(op)) {
    }
}

/// A bias's gradient sums the rows that its weight's gradient reads anyway.
void foldIntoOuter(SumRowsOp sum) {
  SmallVector<OuterOp> outers;
  for (Operation *user : sum->getOperand(0).getUsers())
    if (auto outer = dyn_cast<OuterOp>(user); outer && outer->getBlock() == sum->getBlock())
      outers.push_back(outer);
  llvm::sort(outers, [](OuterOp a, OuterOp b) { return a->isBeforeInBlock(b); });
  for (OuterOp outer : outers) {
    auto comesLater = [&](Operation *user) {
      return outer->isBeforeInBlock(sum->getBlock()->findAncestorOpInBlock(*user));
    };
    if (sum.getFused() || isFused(outer->getNextNode()) ||
        !getFusingObstacle(outer, outer, sum).empty() || !llvm::all_of(sum->getUsers(), comesLater))
      continue;
    sum->moveAfter(outer);
    sum.setFused(true);
    return;
  }
}

struct FoldEpilogues : impl::FoldEpiloguesPassBase<FoldEpilogues> {
  void runOnOperation() override {
    for (auto model : getOperation().getOps<func::FuncOp>()) {
      // A square weight costs the same on either side, but only after can it join the kernel.
      for (CombineOp combine : llvm::to_vector(model.getOps<CombineOp>()))
        if (widthOf(combine) == widthOf(combine.getFeatures()) &&
            llvm::any_of(combine->getUsers(),
                         [&](Operation *user) { return takesProduct(user, combine); }))
          moveAfterAggregation(combine);
      foldInto<AggregateOp, PipelineOp>(model);
      foldInto<CombineOp>(model);
      for (SumRowsOp sum : llvm::to_vector(model.getOps<SumRowsOp>()))
        foldIntoOuter(sum);
      foldInto<MapOp>(model);
    }
  }
};

} // namespace
} // namespace gnn
