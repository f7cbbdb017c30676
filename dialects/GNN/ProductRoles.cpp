// Checks that a sparse product's `#gnn.roles` fit its tiles and its features.
#include "dialects/GNN/Verifiers.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace gnn {

/// A thread's accumulators must leave room for its other registers.
constexpr int kMostSumsPerThread = 128;

static LogicalResult verifyWgmma(Operation *op, RolesAttr roles, TilingAttr tiling) {
  if (tiling.getSparse())
    return op->emitOpError("needs mma for sparse tiles");
  if (roles.getSkipZeros())
    return op->emitOpError("needs mma to skip zeros");
  if (roles.getRowWarps() % 4 != 0)
    return op->emitOpError("needs its row warps in fours for wgmma, but has ")
           << roles.getRowWarps();
  return success();
}

static LogicalResult verifyWarps(Operation *op, RolesAttr roles, TilingAttr tiling, bool isF32) {
  int rowWarps = roles.getRowWarps();
  int featureWarps = roles.getFeatureWarps();
  if (tiling.getRows() % (16 * rowWarps) != 0)
    return op->emitOpError("can't divide ") << tiling.getRows() << " rows among " << rowWarps
                                            << " consumer warps in multiples of 16";
  if (tiling.getFeatures() % (16 * featureWarps) != 0)
    return op->emitOpError("can't divide ") << tiling.getFeatures() << " features among "
                                            << featureWarps << " consumer warps in multiples of 16";
  if (int warps = roles.getProducerWarps() + rowWarps * featureWarps; warps > 32)
    return op->emitOpError("has ") << warps << " warps, but a block holds 32";
  int sums = tiling.getRows() * tiling.getFeatures() / (32 * rowWarps * featureWarps);
  if (sums > kMostSumsPerThread)
    return op->emitOpError("gives each consumer thread ")
           << sums << " sums, but at most " << kMostSumsPerThread << " fit; add consumer warps";
  if (isF32 && tiling.getFeatures() / featureWarps > 128)
    return op->emitOpError("gives a consumer warp more than 128 f32 features");
  return success();
}

LogicalResult verifyProductRoles(AggregateOp op, RolesAttr roles) {
  auto tiles = op.getGraph().getDefiningOp<CondenseOp>();
  if (!tiles)
    return op.emitOpError("needs tiles that come from gnn.condense");
  bool isF32 = getElementTypeOrSelf(op.matchProduct().features).isF32();
  if (roles.getInstruction() == Instruction::Wgmma &&
      failed(verifyWgmma(op, roles, tiles.getTiling())))
    return failure();
  return verifyWarps(op, roles, tiles.getTiling(), isF32);
}

} // namespace gnn
