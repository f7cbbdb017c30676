// Applies the rules of Fuse.h until none has anything left to do, and tidies up between them.
#include "lib/Transforms/Fuse.h"

#include "gnn/Passes.h"
#include "lib/Analysis/Model.h"
#include "lib/Analysis/Upgrade.h"

#include "mlir/IR/Dominance.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Transforms/CSE.h"

using namespace mlir;

namespace gnn {

#define GEN_PASS_DEF_FUSEPASS
#include "gnn/Passes.h.inc"

bool isDecided(Operation *op) {
  if (isa<FusionOp>(getKernelOp(op)))
    return true;
  if (auto edges = dyn_cast<EdgeOp>(op))
    return edges.getScheduleAttr() || isa<TilesType>(edges.getGraph().getType());
  return isa<CondenseOp>(op);
}

size_t countSteps(Operation *op) { return op->getRegion(0).front().getOperations().size(); }

bool replaceIfSound(Operation *op, Operation *replacement) {
  if (!FormulaShape(replacement).getConflict().empty())
    return false;
  op->replaceAllUsesWith(replacement->getResults().take_front(op->getNumResults()));
  return true;
}

/// Drops a fusion's unused results, and the members that only those needed.
static void trimFusion(FusionOp fusion) {
  SmallVector<Operation *> members = getMembers(fusion);
  if (llvm::none_of(fusion.getOutputs(), std::mem_fn(&Value::use_empty)) &&
      llvm::none_of(members, isOpTriviallyDead))
    return;
  ChainAttr schedule = fusion.getScheduleAttr();
  dissolveFusion(fusion);
  SmallVector<Operation *> used;
  for (Operation *member : llvm::reverse(members))
    if (isOpTriviallyDead(member))
      member->erase();
    else
      used.insert(used.begin(), member);
  if (schedule ? llvm::any_of(used, llvm::IsaPred<ProductOp>) : used.size() > 1)
    createFusion(used, schedule);
}

void eraseUnusedOps(func::FuncOp model) {
  for (Block &block : model.getBody())
    for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
      if (isOpTriviallyDead(&op))
        op.erase();
      else if (auto fusion = dyn_cast<FusionOp>(op))
        trimFusion(fusion);
}

bool reuseEqualOps(func::FuncOp model) {
  // CSE would replace a fusion's member by an equal op outside it, and compare every two fusions,
  // which have no operands to hash. So each op that must stay is numbered meanwhile.
  IRRewriter rewriter(model.getContext());
  StringAttr number = rewriter.getStringAttr("decided");
  int64_t count = 0;
  model.walk([&](Operation *op) {
    if (isDecided(op))
      op->setDiscardableAttr(number, rewriter.getI64IntegerAttr(count++));
  });
  DominanceInfo dominance;
  bool hasChanged = false;
  eliminateCommonSubExpressions(rewriter, dominance, model, &hasChanged);
  model.walk([&](Operation *op) { op->removeDiscardableAttr(number); });
  return hasChanged;
}

namespace {

bool mayRewrite(Operation *op) {
  auto aggregate = dyn_cast<AggregateOp>(op);
  if (aggregate && aggregate.isMerged())
    return false;
  return !op->use_empty() && !isDecided(op) && isa_and_present<GNNDialect>(op->getDialect());
}

size_t countParts(Operation *op) { return op->getNumOperands() + countSteps(op); }

/// Whether a row of the result is that row of the input. A loop that is dropped has none.
bool keepsRows(Operation *op, FormulaInput input) {
  auto edges = dyn_cast<EdgeMapOp>(op);
  return edges ? input.endpoint == Endpoint::Edge && !getSelfLoops(edges.getGraph())
               : isa<MapOp>(op);
}

/// Drops repeated and unused inputs and steps, unused sums, and a map that only copies.
bool tidyFormula(ImplicitLocOpBuilder &builder, Operation *op) {
  if (!isa<MapOp, EdgeOp>(op))
    return false;
  FormulaBuilder formula(builder);
  SmallVector<Term> yielded = formula.inlineOp(op);
  if (auto copied = yielded.front().input();
      copied && keepsRows(op, *copied) && copied->tensor.getType() == op->getResult(0).getType() &&
      llvm::none_of(op->getUsers(), llvm::IsaPred<func::ReturnOp>)) {
    op->getResult(0).replaceAllUsesWith(copied->tensor);
    return true;
  }

  SmallVector<Value> used;
  SmallVector<Term> messages;
  for (auto [result, message] : llvm::zip(op->getResults(), yielded))
    if (!result.use_empty()) {
      used.push_back(result);
      messages.push_back(message);
    }
  if (used.size() < op->getNumResults() && !isSoftmax(op)) {
    auto fewer = formula.aggregate(ReductionForm::of(cast<AggregateOp>(op)),
                                   ValueRange(used).getTypes(), messages);
    for (auto [result, replacement] : llvm::zip(used, fewer->getResults()))
      result.replaceAllUsesWith(replacement);
    return true;
  }
  Operation *tidy = formula.rebuild(op, yielded);
  return countParts(tidy) < countParts(op) && replaceIfSound(op, tidy);
}

template <auto Rule>
bool applyEverywhere(func::FuncOp model, FuseFor purpose) {
  bool hasChanged = false;
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(model.getOps()))) {
    if (!mayRewrite(op))
      continue;
    ImplicitLocOpBuilder builder(op->getLoc(), op);
    if constexpr (std::invocable<decltype(Rule), ImplicitLocOpBuilder &, Operation *>)
      hasChanged |= Rule(builder, op);
    else
      hasChanged |= Rule(builder, op, purpose);
  }
  eraseUnusedOps(model);
  return hasChanged;
}

struct Fuse : impl::FusePassBase<Fuse> {
  void runOnOperation() override {
    if (failed(upgradeSyntax(getOperation())))
      return signalPassFailure();
    for (auto model : getOperation().getOps<func::FuncOp>())
      if (failed(fusePrimitives(model)))
        return signalPassFailure();
  }
};

} // namespace

LogicalResult fusePrimitives(func::FuncOp model, FuseFor purpose) {
  FailureOr<RowExtents> before = RowExtents::infer(model);
  if (failed(before))
    return failure();
  bool runs = purpose == FuseFor::Running;
  std::array<bool (*)(func::FuncOp, FuseFor), 17> rules{
      applyEverywhere<tidyFormula>,
      applyEverywhere<foldConcat>,
      [](func::FuncOp own, FuseFor) { return reuseEqualOps(own); },
      applyEverywhere<fuseSoftmax>,
      applyEverywhere<fuseProducer>,
      applyEverywhere<concatBeforeEdgeMap>,
      applyEverywhere<scaleAfterProduct>,
      applyEverywhere<splitProduct>,
      applyEverywhere<moveToNodes>,
      applyEverywhere<sumHeadsOnNodes>,
      applyEverywhere<sumBeforeRowOp>,
      runs ? &applyEverywhere<expandSoftmax> : nullptr,
      applyEverywhere<formSparseProduct>,
      applyEverywhere<mergeSiblingSums>,
      runs ? &applyEverywhere<sumMessagesTogether> : nullptr,
      runs ? &applyEverywhere<mergeReducers> : nullptr,
      runs ? &applyEverywhere<mergeSoftmaxes> : nullptr};
  eraseUnusedOps(model);
  // A rule runs only when those before it are done.
  while (llvm::any_of(rules, [&](auto rule) { return rule && rule(model, purpose); })) {
  }

  // An argument may have lost the use that said what its rows count.
  bool hasOneGraph = getGraphArguments(model).size() <= 1;
  FailureOr<RowExtents> after = hasOneGraph ? RowExtents::infer(model) : before;
  if (failed(after))
    return failure();
  for (BlockArgument argument : model.getArguments())
    if (auto type = dyn_cast<RankedTensorType>(argument.getType());
        type && hasDynamicRows(type) &&
        (hasOneGraph ? before->of(argument) != after->of(argument)
                     : !model.getArgAttr(argument.getArgNumber(), GNNDialect::kRowsAttr)))
      declareRows(argument, before->of(argument));
  return success();
}

void declareRows(BlockArgument argument, const runtime::Extent &rows) {
  auto model = cast<func::FuncOp>(argument.getOwner()->getParentOp());
  bool isNodes = rows == runtime::Count::Nodes;
  if (!isNodes || getGraphArguments(model).size() > 1)
    model.setArgAttr(argument.getArgNumber(), GNNDialect::kRowsAttr,
                     StringAttr::get(model.getContext(), isNodes ? "sources" : rows.text()));
}

} // namespace gnn
