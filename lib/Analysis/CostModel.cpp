#include "lib/Analysis/CostModel.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace gnn {
namespace {

int powerOfTwoWithin(double value, int least, int most) {
  return static_cast<int>(
      llvm::bit_ceil(static_cast<unsigned>(std::clamp<double>(value, least, most))));
}

GatherAttr chooseGather(AggregateOp op) {
  int64_t width = widthOf(op.getResult());
  int vector = 128 / static_cast<int>(getElementTypeOrSelf(op.getResult()).getIntOrFloatBitWidth());
  int features = powerOfTwoWithin(static_cast<double>(width), 1, 32 * vector);
  return GatherAttr::get(op.getContext(), std::max(features / vector, 1), features, 4, 8, 64, 1024,
                         1024, false, RowOrder::Given);
}

} // namespace

ScheduleChoice chooseSchedule(AggregateOp op, ProfileAttr profile) {
  if (!profile)
    return {chooseGather(op), "gather: the graph has no profile"};
  if (StringRef obstacle = getTilingObstacle(op.matchProduct()); !obstacle.empty())
    return {chooseGather(op), ("gather: " + obstacle).str()};
  double reuse = profile.getEdges() / std::max<double>(profile.getWindowColumns()[2], 1);
  if (reuse < 2 || op.getType().getElementType().isF32() || op.matchProduct().weights)
    return {chooseGather(op), llvm::formatv("gather: reuse is {0:F1}", reuse)};
  int features = powerOfTwoWithin(static_cast<double>(widthOf(op.getResult())), 16, 128);
  return {TilingAttr::get(op.getContext(), 64, 64, features, 16, RowOrder::Given, 1, false),
          llvm::formatv("tiles: reuse is {0:F1}", reuse)};
}

SmallVector<Attribute> listCandidates(AggregateOp op, ProfileAttr profile) {
  return {chooseSchedule(op, profile).schedule, chooseGather(op)};
}

} // namespace gnn
