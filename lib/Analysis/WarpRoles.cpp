#include "lib/Analysis/WarpRoles.h"

using namespace mlir;

namespace gnn {
namespace {

/// With this many sums in each thread, an SM's registers hold 16 warps.
constexpr int kSumsPerThread = 64;
constexpr int kMostConsumers = 16;
/// More stages than this add nothing to the bytes that an SM has in flight.
constexpr int kMostStages = 4;

/// C-allocation: divides the output tile among the consumer warps.
void divideOutput(TileShape &shape, bool suitsWidth) {
  int bands = shape.rows / kBand;
  int needed =
      std::clamp(shape.rows * shape.features / (kWarpSize * kSumsPerThread), 1, kMostConsumers);
  if (!suitsWidth || shape.instruction == Instruction::Wgmma) {
    int widest = suitsWidth || shape.isF32() ? 128 : 256;
    shape.featureWarps = std::max(shape.features / widest, 1);
    shape.rowWarps = std::min(bands, kMostConsumers / shape.featureWarps);
    return;
  }
  // Each band of rows loads, and for f32 splits, every B fragment again: features go first.
  shape.featureWarps = std::clamp(shape.features / 32, 1, needed);
  shape.rowWarps = needed / shape.featureWarps;
}

/// The most stages that cost no resident blocks, or else two.
void deepenRing(TileShape &shape, StringRef arch) {
  for (shape.stages = kMostStages; shape.stages > 2; --shape.stages)
    if (shape.blocksPerSm(arch) == shape.blocksByRegisters())
      return;
  if (shape.blocksPerSm(arch) == 0)
    shape.stages = 1;
}

} // namespace

TileShape chooseRoles(AggregateOp op, TilingAttr tiling) {
  StringRef arch = getArch(op);
  TileShape shape(tiling, op.matchProduct());
  shape.skipsZeros = getForced(op, Technique::SkipZeros).value_or(false);
  if (shape.isF32())
    shape.terms = getForced(op, Technique::Tf32).value_or(false) ? 2 : 3;
  if (arch == "sm_90a" && shape.rows >= 64 && !shape.isF32() && !shape.isSparse && !shape.skipsZeros)
    shape.instruction = Instruction::Wgmma;
  divideOutput(shape, getForced(op, Technique::CAllocation).value_or(true));
  if (getForced(op, Technique::Specialize).value_or(true))
    shape.producerWarps = std::max(shape.consumerWarps() / 4, 1);
  deepenRing(shape, arch);
  return shape;
}

} // namespace gnn
