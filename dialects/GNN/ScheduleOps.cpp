#include "dialects/GNN/GNNOps.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace gnn {

/// A thread's accumulators must leave room for its other registers.
constexpr int kMostSumsPerThread = 128;

TilingAttr PipelineOp::getTiling() { return getTiles().getDefiningOp<CondenseOp>().getTiling(); }

LoadRowsOp PipelineOp::getLoadRows() { return *getProducer().getOps<LoadRowsOp>().begin(); }

MultiplyOp PipelineOp::getMultiply() { return *getConsumer().getOps<MultiplyOp>().begin(); }

void PipelineOp::getAsmBlockArgumentNames(Region &region, OpAsmSetValueNameFn setName) {
  for (Value stage : region.getArguments())
    setName(stage, "stage");
}

/// Checks that a role's region holds one of each of `Steps`, and nothing else.
template <typename... Steps>
static LogicalResult verifyRole(PipelineOp op, Region &role, StringRef name, StringRef steps) {
  if (role.getNumArguments() != 1 || !isa<StageType>(role.getArgument(0).getType()))
    return op.emitOpError() << name << " region needs one !gnn.stage argument";
  if (llvm::range_size(role.front()) != sizeof...(Steps) ||
      !(llvm::hasSingleElement(role.getOps<Steps>()) && ...))
    return op.emitOpError() << name << " region must hold exactly " << steps;
  return success();
}

static LogicalResult verifyWarps(PipelineOp op) {
  TilingAttr tiling = op.getTiling();
  int64_t producers = op.getProducerWarps();
  int64_t rowWarps = op.getRowWarps();
  int64_t featureWarps = op.getFeatureWarps();
  if (!llvm::is_contained({1, 2, 4, 8}, producers))
    return op.emitOpError("needs 1, 2, 4 or 8 producer warps, but has ") << producers;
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
  if (op.getMultiply().getInstruction() == Instruction::Wgmma && rowWarps % 4 != 0)
    return op.emitOpError("needs its row warps in fours for wgmma, but has ") << rowWarps;
  return success();
}

LogicalResult PipelineOp::verifyRegions() {
  if (!getTiles().getDefiningOp<CondenseOp>())
    return emitOpError("needs tiles that come from gnn.condense");
  if (failed(verifyRole<LoadBitmapOp, LoadRowsOp>(*this, getProducer(), "producer",
                                                  "one gnn.load_bitmap and one gnn.load_rows")) ||
      failed(verifyRole<MultiplyOp>(*this, getConsumer(), "consumer", "one gnn.multiply")))
    return failure();
  Value features = getLoadRows().getFeatures();
  if (getElementTypeOrSelf(features).isF32())
    return emitOpError("needs f16 or bf16 features, but has f32");
  if (widthOf(features) != widthOf(getResult()))
    return emitOpError("features have ")
           << widthOf(features) << " columns, but the result has " << widthOf(getResult());
  return verifyWarps(*this);
}

} // namespace gnn
