#include "dialects/GNN/Fusion.h"

using namespace mlir;

namespace gnn {

bool FusionOp::canHold(Operation *op) {
  if (auto aggregate = dyn_cast<AggregateOp>(op))
    return !isSpread(aggregate.getReducer());
  return isa<EdgeMapOp, EdgeSoftmaxOp, MapOp, CombineOp, OuterOp, SumRowsOp, MergeHeadsOp,
             RepeatHeadsOp, ConcatOp, TypedCombineOp, TypedOuterOp>(op);
}

LogicalResult FusionOp::verifyRegions() {
  if (!(*this)->getDiscardableAttrs().empty())
    return emitOpError("takes no attribute but a schedule; put them on its ops");
  Block &body = *getBody();
  auto output = body.empty() ? nullptr : dyn_cast<OutputOp>(body.back());
  if (body.getNumArguments() != 0 || !output || output == &body.front())
    return emitOpError("needs a region with no arguments, of some ops and then gnn.output");
  for (Operation &member : body.without_terminator())
    if (!canHold(&member))
      return member.emitOpError("can't be in a gnn.fusion, which holds primitives on tensors");
  if (output.getOperandTypes() != getResultTypes())
    return output.emitOpError("gives (")
           << output.getOperandTypes() << "), but its fusion's results are (" << getResultTypes()
           << ")";
  for (auto [index, tensor] : llvm::enumerate(output.getTensors()))
    if (tensor.getParentBlock() != &body)
      return output.emitOpError("operand #") << index << " is not computed in its fusion";
  return success();
}

Operation *getKernelOp(Operation *op) {
  return isa_and_present<FusionOp>(op->getParentOp()) ? op->getParentOp() : op;
}

ChainAttr getChainSchedule(Operation *op) {
  auto fusion = dyn_cast<FusionOp>(getKernelOp(op));
  return fusion ? fusion.getScheduleAttr() : nullptr;
}

bool lacksSchedule(EdgeOp op) {
  SmallVector<Operation *> members = getMembers(getKernelOp(op));
  bool hasOtherLoops = getChainSchedule(op) || isa<TypedOuterOp>(members.front()) ||
                       (isa<EdgeMapOp>(members.front()) && members.size() > 1);
  return !op.getScheduleAttr() && !isa<TilesType>(op.getGraph().getType()) && !hasOtherLoops;
}

SmallVector<Operation *> getMembers(Operation *kernel) {
  auto fusion = dyn_cast<FusionOp>(kernel);
  if (!fusion)
    return {kernel};
  return llvm::to_vector(llvm::make_pointer_range(fusion.getBody()->without_terminator()));
}

Value lookThroughFusion(Value value) {
  auto fusion = value.getDefiningOp<FusionOp>();
  if (!fusion)
    return value;
  return fusion.getBody()->back().getOperand(cast<OpResult>(value).getResultNumber());
}

Value findFusionResult(OpOperand &use) {
  Operation *user = use.getOwner();
  return isa<OutputOp>(user) ? user->getParentOp()->getResult(use.getOperandNumber()) : Value();
}

FusionOp createFusion(ArrayRef<Operation *> ops, ChainAttr schedule) {
  auto isOutside = [&](OpOperand &use) { return !llvm::is_contained(ops, use.getOwner()); };
  SmallVector<Value> outputs;
  for (Operation *op : ops)
    for (Value result : op->getResults())
      if (llvm::any_of(result.getUses(), isOutside))
        outputs.push_back(result);

  ImplicitLocOpBuilder builder(ops.front()->getLoc(), ops.front());
  auto fusion = FusionOp::create(builder, ValueRange(outputs).getTypes(), schedule);
  for (auto [output, result] : llvm::zip_equal(outputs, fusion.getOutputs()))
    output.replaceUsesWithIf(result, isOutside);
  builder.createBlock(&fusion.getRegion());
  auto end = OutputOp::create(builder, outputs);
  for (Operation *op : ops)
    op->moveBefore(end);
  return fusion;
}

void dissolveFusion(Operation *kernel) {
  auto fusion = dyn_cast<FusionOp>(kernel);
  if (!fusion)
    return;
  for (Operation *member : getMembers(fusion))
    member->moveBefore(fusion);
  fusion.replaceAllUsesWith(fusion.getBody()->back().getOperands());
  fusion.erase();
}

void dissolveFusions(Operation *root) {
  root->walk([](FusionOp fusion) { dissolveFusion(fusion); });
}

} // namespace gnn
