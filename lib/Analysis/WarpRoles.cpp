#include "lib/Analysis/WarpRoles.h"

#include "lib/Analysis/Model.h"
#include "lib/Analysis/Schedules.h"

using namespace mlir;

namespace gnn {
namespace {

/// With this many sums in each thread, an SM's registers hold 16 warps.
constexpr int kSumsPerThread = 64;
constexpr int kMostConsumers = 16;
/// More stages than this add nothing to the bytes that an SM has in flight.
constexpr int kMostStages = 4;

/// Divides the output tile among the consumer warps. `byFeatures` says whether to divide its
/// features as well as its rows (the `c_allocation` technique). By default `wgmma` divides only
/// rows, because its warps already share each B fragment.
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
  // Warps that take different rows each load the same B fragments, and for f32 each splits them
  // too. So divide the features first.
  shape.featureWarps = std::clamp(shape.features / 32, 1, shape.isF32() ? kMostConsumers : needed);
  shape.rowWarps = std::max(needed / shape.featureWarps, 1);
}

/// Gives one producer warp for each 8 KiB of a stage. Takes fewer if their registers would mean
/// that fewer blocks fit on an SM. To split rows, each thread takes 32 floats of every operand.
void addProducers(TileShape &shape) {
  if (shape.stagesTerms()) {
    shape.producerWarps = std::clamp(shape.rowElements() / (32 * kWarpSize), 1, 4);
    return;
  }
  shape.producerWarps = 1;
  int blocks = shape.blocksByRegisters();
  shape.producerWarps =
      std::clamp(shape.operands * shape.rowElements() * shape.elementBytes / (8 << 10), 1, 4);
  while (shape.blocksByRegisters() < blocks)
    shape.producerWarps /= 2;
}

/// Whether a sum's blocks run in many waves, and spend much of their time starting and storing
/// windows. Producers would then idle, in the place of one more block.
bool wouldIdleProducers(EdgeOp op, TilingAttr tiling) {
  constexpr double kShortWindow = 1000, kWaveColumnsPerSm = 3000;
  ProfileAttr profile = getProfile(op.getGraph());
  // A block of narrow rows has too few consumers to do the loading as well.
  if (!profile || tiling.getFeatures() <= 32)
    return false;
  Workload work(op, profile, tiling.getOrder());
  int rows = tiling.getRows();
  return work.columnsPerWindow(rows) < kShortWindow &&
         work.columns(rows) + work.rows > kWaveColumnsPerSm * work.target.gpu.sms;
}

/// Takes as many stages as shared memory allows without reducing the blocks on an SM, but at least
/// two if they fit.
void deepenRing(TileShape &shape, const Target &target) {
  for (shape.stages = kMostStages; shape.stages > 2; --shape.stages)
    if (shape.blocksPerSm(target) == shape.blocksByRegisters())
      return;
  if (shape.blocksPerSm(target) == 0)
    shape.stages = 1;
}

/// Each warp takes 16 rows, so that a row's softmax stays within four lanes, and as many heads as
/// it can hold.
TileShape chooseScoreRoles(const ScoreForm &form, TilingAttr tiling) {
  Target target = Target::of(form.op);
  TileShape shape(tiling, form);
  if (shape.isF32())
    shape.terms = floatTermsOf(form.op);
  shape.skipsZeros =
      getSkippingObstacle(form).empty() && getForced(form.op, Technique::SkipZeros).value_or(true);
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
  TileShape shape(tiling, cast<AggregateOp>(*op));
  // In f32, `wgmma` needs a second set of sums, and a wide tile to repay the wait for them.
  bool suitsWgmma = !shape.isF32() || (shape.columns >= 64 && shape.features <= 64 &&
                                       shape.features > 16 && shape.productBytes == 0);
  bool fitsRegisters = shape.rows * shape.features <= kMostConsumers * kWarpSize * kSumsPerThread;
  std::optional<bool> skipsZeros = getForced(op, Technique::SkipZeros);
  if (target.hasWgmma && shape.rows >= 64 && fitsRegisters && suitsWgmma && !shape.isSparse &&
      skipsZeros != true)
    shape.instruction = Instruction::Wgmma;
  // Testing for an empty fragment takes a warp vote. That pays only for f32, where skipping saves
  // three instructions.
  shape.skipsZeros = skipsZeros.value_or(shape.stagesFloats() && !shape.isWeighted &&
                                         !shape.isHybrid && shape.features >= 64);
  if (shape.isF32())
    shape.terms = floatTermsOf(op);
  divideOutput(shape, getForced(op, Technique::CAllocation));
  // Splitting f32 into bf16 terms is the bottleneck, so registers are better spent on more
  // consumers than on producers.
  bool gainsFromProducers = !shape.isF32() && !wouldIdleProducers(op, tiling);
  // A fused product is the whole block's work.
  if (getForced(op, Technique::Specialize).value_or(gainsFromProducers) && shape.productBytes == 0)
    addProducers(shape);
  deepenRing(shape, target);
  return shape;
}

} // namespace gnn
