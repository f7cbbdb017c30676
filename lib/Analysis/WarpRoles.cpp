#include "lib/Analysis/WarpRoles.h"

#include "lib/Analysis/Schedules.h"

using namespace mlir;

namespace gnn {
namespace {

/// With this many sums in each thread, an SM's registers hold 16 warps.
constexpr int kSumsPerThread = 64;
constexpr int kMostConsumers = 16;
/// More stages than this add nothing to the bytes that an SM has in flight.
constexpr int kMostStages = 4;

/// C-allocation: divides the output tile among the consumer warps. `byFeatures` forces that on or
/// off; left open, `wgmma` divides only rows, since its warps share each B fragment anyway.
void divideOutput(TileShape &shape, std::optional<bool> byFeatures) {
  int bands = shape.rows / kBand;
  int needed =
      std::clamp(shape.rows * shape.features / (kWarpSize * kSumsPerThread), 1, kMostConsumers);
  if (byFeatures == false || shape.instruction == Instruction::Wgmma) {
    int widest = byFeatures == false && !shape.isF32() ? 256 : 128;
    if (byFeatures == true)
      widest = std::max(shape.features / 2, kBand);
    shape.featureWarps = std::max(shape.features / widest, 1);
    shape.rowWarps = std::min(bands, kMostConsumers / shape.featureWarps);
    return;
  }
  // Each band of rows loads, and for f32 splits, every B fragment again: features go first.
  shape.featureWarps = std::clamp(shape.features / 32, 1, shape.isF32() ? kMostConsumers : needed);
  shape.rowWarps = std::max(needed / shape.featureWarps, 1);
}

/// A warp for each 8 KiB of a stage, but no second one at the price of a resident block.
void addProducers(TileShape &shape) {
  shape.producerWarps = 1;
  int blocks = shape.blocksByRegisters();
  shape.producerWarps =
      std::clamp(shape.operands * shape.rowElements() * shape.elementBytes / (8 << 10), 1, 4);
  while (shape.blocksByRegisters() < blocks)
    shape.producerWarps /= 2;
}

/// The most stages that cost no resident blocks, or else two.
void deepenRing(TileShape &shape, const Target &target) {
  for (shape.stages = kMostStages; shape.stages > 2; --shape.stages)
    if (shape.blocksPerSm(target) == shape.blocksByRegisters())
      return;
  if (shape.blocksPerSm(target) == 0)
    shape.stages = 1;
}

/// A warp has one band, as a row's softmax is the work of four lanes, and as many heads as it can.
TileShape chooseScoreRoles(const ScoreForm &form, TilingAttr tiling) {
  Target target = Target::of(form.op);
  TileShape shape(tiling, form);
  shape.skipsZeros = !shape.hasKeys && getForced(form.op, Technique::SkipZeros).value_or(true);
  shape.rowWarps = shape.rows / kBand;
  shape.featureWarps = std::max(shape.features / kWidestWarp, 1);
  if (getForced(form.op, Technique::CAllocation) == true && shape.slabHeads() > 1)
    shape.featureWarps = 2;
  if (target.hasWgmma && shape.rows >= 64)
    shape.instruction = Instruction::Wgmma;
  if (getForced(form.op, Technique::Specialize).value_or(true))
    addProducers(shape);
  deepenRing(shape, target);
  return shape;
}

} // namespace

TileShape chooseRoles(EdgeOp op, TilingAttr tiling) {
  if (std::optional<ScoreForm> form = ScoreForm::match(op))
    return chooseScoreRoles(*form, tiling);
  Target target = Target::of(op);
  TileShape shape(tiling, cast<AggregateOp>(*op).matchProduct());
  // Only f32's three instructions to a fragment cost more than the vote that skips them.
  shape.skipsZeros =
      getForced(op, Technique::SkipZeros)
          .value_or(shape.isF32() && !shape.isWeighted && !shape.isHybrid && shape.features >= 64);
  if (shape.isF32())
    shape.terms = floatTermsOf(op);
  bool fitsRegisters = shape.rows * shape.features <= kMostConsumers * kWarpSize * kSumsPerThread;
  if (target.hasWgmma && shape.rows >= 64 && fitsRegisters && !shape.isF32() && !shape.isSparse &&
      !shape.skipsZeros)
    shape.instruction = Instruction::Wgmma;
  divideOutput(shape, getForced(op, Technique::CAllocation));
  // Splitting f32 keeps every warp busy, so a producer's registers do more in a consumer.
  if (getForced(op, Technique::Specialize).value_or(!shape.isF32()))
    addProducers(shape);
  deepenRing(shape, target);
  return shape;
}

} // namespace gnn
