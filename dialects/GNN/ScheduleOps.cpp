#include "dialects/GNN/GNNOps.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace gnn {

/// A thread's accumulators must leave room for its other registers.
constexpr int kMostSumsPerThread = 128;

TilingAttr PipelineOp::getTiling() { return getTiles().getDefiningOp<CondenseOp>().getTiling(); }

LoadRowsOp PipelineOp::getLoadRows() { return *getProducer().getOps<LoadRowsOp>().begin(); }

MultiplyOp PipelineOp::getMultiply() { return *getConsumer().getOps<MultiplyOp>().begin(); }

SparseProduct PipelineOp::getProduct() {
  auto loads = getProducer().getOps<LoadWeightsOp>();
  return {getLoadRows().getFeatures(), loads.empty() ? Value() : (*loads.begin()).getWeights()};
}

void PipelineOp::getAsmBlockArgumentNames(Region &region, OpAsmSetValueNameFn setName) {
  for (Value stage : region.getArguments())
    setName(stage, "stage");
}

static LogicalResult verifyRoles(PipelineOp op) {
  Region &producer = op.getProducer();
  Region &consumer = op.getConsumer();
  for (Region *role : {&producer, &consumer})
    if (role->getNumArguments() != 1 || !isa<StageType>(role->getArgument(0).getType()))
      return op.emitOpError("needs one !gnn.stage argument in each region");
  if (llvm::range_size(producer.front()) != 2 ||
      !llvm::hasSingleElement(producer.getOps<LoadRowsOp>()) ||
      llvm::none_of(producer.front(), llvm::IsaPred<LoadBitmapOp, LoadWeightsOp>))
    return op.emitOpError("producer region must hold one gnn.load_rows, and one gnn.load_bitmap or "
                          "gnn.load_weights");
  if (!llvm::hasSingleElement(consumer.front()) || !isa<MultiplyOp>(consumer.front().front()))
    return op.emitOpError("consumer region must hold one gnn.multiply");
  return success();
}

static LogicalResult verifyInstruction(PipelineOp op) {
  MultiplyOp multiply = op.getMultiply();
  bool isF32 = getElementTypeOrSelf(op.getProduct().features).isF32();
  if (multiply.getTf32() && !isF32)
    return multiply.emitOpError("has tf32, but the features are not f32");
  if (multiply.getInstruction() != Instruction::Wgmma)
    return success();
  if (isF32)
    return multiply.emitOpError("needs mma for f32 features");
  if (op.getTiling().getSparse())
    return multiply.emitOpError("needs mma for sparse tiles");
  if (multiply.getSkipZeros())
    return multiply.emitOpError("needs mma to skip zeros");
  if (op.getRowWarps() % 4 != 0)
    return op.emitOpError("needs its row warps in fours for wgmma, but has ") << op.getRowWarps();
  return success();
}

static LogicalResult verifyWarps(PipelineOp op) {
  TilingAttr tiling = op.getTiling();
  int64_t producers = op.getProducerWarps();
  int64_t rowWarps = op.getRowWarps();
  int64_t featureWarps = op.getFeatureWarps();
  if (!llvm::is_contained({0, 1, 2, 4, 8}, producers))
    return op.emitOpError("needs 0, 1, 2, 4 or 8 producer warps, but has ") << producers;
  if (rowWarps == 0 || tiling.getRows() % (16 * rowWarps) != 0)
    return op.emitOpError("can't divide ") << tiling.getRows() << " rows among " << rowWarps
                                           << " consumer warps in multiples of 16";
  if (featureWarps == 0 || tiling.getFeatures() % (16 * featureWarps) != 0)
    return op.emitOpError("can't divide ") << tiling.getFeatures() << " features among "
                                           << featureWarps << " consumer warps in multiples of 16";
  if (int64_t warps = producers + rowWarps * featureWarps; warps > 32)
    return op.emitOpError("has ") << warps << " warps, but a block holds 32";
  int64_t sums = int64_t{tiling.getRows()} * tiling.getFeatures() / (32 * rowWarps * featureWarps);
  if (sums > kMostSumsPerThread)
    return op.emitOpError("gives each consumer thread ")
           << sums << " sums, but at most " << kMostSumsPerThread << " fit; add consumer warps";
  if (getElementTypeOrSelf(op.getProduct().features).isF32() &&
      tiling.getFeatures() / featureWarps > 128)
    return op.emitOpError("gives a consumer warp more than 128 f32 features");
  return success();
}

LogicalResult PipelineOp::verifyRegions() {
  if (!getTiles().getDefiningOp<CondenseOp>())
    return emitOpError("needs tiles that come from gnn.condense");
  if (failed(verifyRoles(*this)) || failed(verifyInstruction(*this)))
    return failure();
  if (StringRef obstacle = getTilingObstacle(getProduct()); !obstacle.empty())
    return emitOpError("can't run on tiles: ") << obstacle;
  Value features = getProduct().features;
  if (widthOf(features) != widthOf(getResult()))
    return emitOpError("features have ")
           << widthOf(features) << " columns, but the result has " << widthOf(getResult());
  return verifyWarps(*this);
}

} // namespace gnn
