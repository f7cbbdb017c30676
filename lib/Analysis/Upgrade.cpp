#include "lib/Analysis/Upgrade.h"

#include "dialects/GNN/Fusion.h"
#include "dialects/Host/HostOps.h"
#include "lib/Analysis/Fingerprint.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Verifier.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace gnn {
namespace {

bool hasFusedFlag(Operation *op) {
  return TypeSwitch<Operation *, bool>(op)
      .Case<MapOp, CombineOp, SumRowsOp>([](auto typed) { return typed.getFused(); })
      .Default(false);
}

template <typename Op>
Op findFirst(Region &region) {
  auto ops = region.getOps<Op>();
  return ops.empty() ? nullptr : *ops.begin();
}

/// Fills the formula of a sum of its first input, times its second if it has one.
void buildProductFormula(AggregateOp sum) {
  ImplicitLocOpBuilder builder(sum.getLoc(), sum.getContext());
  Block *formula = builder.createBlock(&sum.getMessage());
  Value message = formula->addArgument(builder.getF32Type(), sum.getLoc());
  if (sum.getInputs().size() > 1) {
    Value weight = formula->addArgument(builder.getF32Type(), sum.getLoc());
    message = arith::MulFOp::create(builder, message, weight);
  }
  YieldOp::create(builder, message);
}

LogicalResult upgradePipeline(LegacyPipelineOp op) {
  auto rows = findFirst<LegacyLoadRowsOp>(op.getProducer());
  auto weights = findFirst<LegacyLoadWeightsOp>(op.getProducer());
  auto multiply = findFirst<LegacyMultiplyOp>(op.getConsumer());
  if (!rows || !(weights || findFirst<LegacyLoadBitmapOp>(op.getProducer())) ||
      llvm::range_size(op.getProducer().front()) != 2)
    return op.emitOpError("producer region must hold one gnn.load_rows, and one gnn.load_bitmap or "
                          "gnn.load_weights");
  if (!multiply || !llvm::hasSingleElement(op.getConsumer().front()))
    return op.emitOpError("consumer region must hold one gnn.multiply");
  auto roles = RolesAttr::getChecked(
      [&] { return op.emitOpError(); }, op.getContext(), multiply.getInstruction(),
      static_cast<int>(op.getStages()), static_cast<int>(op.getProducerWarps()),
      static_cast<int>(op.getRowWarps()), static_cast<int>(op.getFeatureWarps()),
      multiply.getSkipZeros(), multiply.getTf32());
  if (!roles)
    return failure();

  ImplicitLocOpBuilder builder(op.getLoc(), op);
  SmallVector<Value> inputs{rows.getFeatures()};
  SmallVector<Attribute> endpoints{builder.getAttr<EndpointAttr>(Endpoint::Source)};
  if (weights) {
    inputs.push_back(weights.getWeights());
    endpoints.push_back(builder.getAttr<EndpointAttr>(Endpoint::Edge));
  }
  auto sum = AggregateOp::create(builder, op->getResultTypes(), op.getReducer(), op.getTiles(),
                                 inputs, builder.getArrayAttr(endpoints), op.getRowScale(),
                                 rows.getColumnScale(), roles);
  sum->setDiscardableAttrs(op->getDiscardableAttrDictionary());
  buildProductFormula(sum);
  op->replaceAllUsesWith(sum);
  op.erase();
  return verify(sum);
}

/// A run of flagged ops shares the kernel of the op before it. After a layer, which has no one
/// kernel yet, the choice is left to `--gnn-fold-epilogues`.
void upgradeFusedFlags(Block &block) {
  SmallVector<SmallVector<Operation *>> runs;
  for (Operation &op : block) {
    if (!hasFusedFlag(&op) || runs.empty())
      runs.emplace_back();
    runs.back().push_back(&op);
    TypeSwitch<Operation *>(&op).Case<MapOp, CombineOp, SumRowsOp>(
        [](auto typed) { typed.setFused(false); });
  }
  for (ArrayRef<Operation *> run : runs)
    if (run.size() > 1 && FusionOp::canHold(run.front()))
      createFusion(run);
}

LogicalResult upgradeModel(func::FuncOp model) {
  for (LegacyPipelineOp op : llvm::to_vector(model.getOps<LegacyPipelineOp>()))
    if (failed(upgradePipeline(op)))
      return failure();
  for (Block &block : model.getBody())
    upgradeFusedFlags(block);
  return success();
}

} // namespace

LogicalResult upgradeSyntax(ModuleOp module) {
  auto isOld = [](Operation &op) { return isa<LegacyPipelineOp>(op) || hasFusedFlag(&op); };
  for (auto model : module.getOps<func::FuncOp>()) {
    if (llvm::none_of(model.getOps(), isOld))
      continue;
    std::string before = fingerprintOf(model);
    if (failed(upgradeModel(model)))
      return failure();
    // Kernels that were built from the model still fit it, and may have been edited by hand.
    for (auto program : module.getOps<host::ProgramOp>())
      if (program.getFingerprint() == before)
        program.setFingerprint(fingerprintOf(model));
  }
  return success();
}

} // namespace gnn
