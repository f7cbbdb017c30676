#include "lib/Analysis/Epilogues.h"
#include "lib/Analysis/Schedules.h"

using namespace mlir;

namespace gnn {

StringRef getLockstepObstacle(EdgeOp op) {
  auto sum = dyn_cast<AggregateOp>(*op);
  if (!sum || op->getNumResults() != 1 || !isLinear(sum.getReducer()) || isSoftmax(op))
    return "it isn't one sum or mean";
  FormulaShape formula(op);
  if (formula.heads > 1 || formula.joinsFeatures || formula.width != widthOf(sum.getResult()) ||
      formula.width == 1)
    return "it has heads, or only one feature";
  if (op.hasInput(Endpoint::Destination) || identifiesEdges(op.getFormula()))
    return "its message depends on the destination, or draws random numbers";
  for (auto [index, input] : llvm::enumerate(op.getInputs()))
    if (op.getEndpoint(index) == Endpoint::Edge && widthOf(input) > 1)
      return "it reads features of its edges";
  return hasFusedProduct(op) ? "a product shares its kernel" : "";
}

double countWaves(const Workload &work, LockstepAttr schedule) {
  // Long rows are cut, so there are somewhat more pieces than rows.
  double pieces = work.rows + (work.maxDegree > schedule.getPiece()) * work.edges / 3 /
                                  static_cast<double>(schedule.getPiece());
  return std::ceil(pieces / (schedule.getGroups() * schedule.getSlots() * schedule.getBlocks()));
}

SmallVector<LockstepAttr> listLocksteps(const Workload &work) {
  // The rest of an SM's memory is L1, which holds the loads in flight.
  constexpr double kHeldShare = 0.85;
  constexpr int kWarps = 24, kUnroll = 8;
  int perLane = kAccessBytes / work.elementBytes, blocks = work.target.gpu.sms;
  int slots = static_cast<int>(work.target.sharedBytes * kHeldShare) /
              (kWarps * kWarpSize * perLane * static_cast<int>(sizeof(float)));
  SmallVector<LockstepAttr> schedules;
  for (int lanes = kLineBytes / kAccessBytes;
       lanes <= kWarpSize && (schedules.empty() || lanes * perLane <= work.width); lanes *= 2) {
    auto withPiece = [&](int piece) {
      return LockstepAttr::get(EdgeOp(work.op).getContext(), lanes, lanes * perLane, kUnroll,
                               kWarps, slots, piece, blocks);
    };
    // A group with one long piece would fall behind the others.
    LockstepAttr longest = withPiece(kLongestPlainSum);
    double each = work.edges / countWaves(work, longest) / longest.getGroups() / blocks;
    schedules.push_back(
        withPiece(static_cast<int>(std::clamp<double>(each / 3, 16, kLongestPlainSum))));
  }
  return schedules;
}

} // namespace gnn
