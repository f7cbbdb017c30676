#include "lib/Analysis/Estimate.h"

#include "lib/Analysis/Demand.h"
#include "lib/Analysis/Schedules.h"

#include "llvm/ADT/TypeSwitch.h"

namespace gnn {
namespace {

/// What the gather spends on an edge's score, beside its message.
double scoringTime(const Demand &demand) {
  const Costs &costs = demand.costs;
  EdgeOp op = demand.work.op;
  bool isF32 = demand.work.elementBytes == 4;
  double time = demand.work.hasDot()
                    ? (isF32 ? costs.floatDotAccess : costs.dotAccess) * demand.accesses()
                    : 0;
  if (isa<AggregateOp>(*op) && !isSoftmax(op) && demand.work.hasDot())
    time += costs.summedDotFeature * demand.slabFeatures();
  if (isSoftmax(op))
    time += isF32 ? costs.floatSoftmaxAccess * demand.accesses()
                  : costs.softmaxEdge + costs.softmaxAccess * demand.accesses();
  else if (isa<EdgeMapOp>(*op) && demand.work.hasDot())
    time += costs.gatherResult * demand.slabHeads();
  return time +
         (op.getFormula().getOps<RandomOp>().empty() ? 0 : costs.gatherDraw * demand.slabHeads());
}

/// The rows that miss L1. Neighbouring blocks run on different SMs, so some of the reuse that L1
/// has room for happens only among the rows of one block.
double l1Misses(const Workload &work, int features, int blockRows) {
  double inBlocks = blockRows < kBand
                        ? std::lerp(work.edges, work.columns(kBand), 1.0 * blockRows / kBand)
                        : work.columns(powerOfTwoFor(blockRows, kBand, 256));
  double inCache = work.misses(work.target.gpu.l1FeatureBytes, features);
  return std::lerp(inCache, std::max(inCache, inBlocks), work.target.costs.blockShare);
}

/// How many times longer a gather's instructions take because lanes are idle.
double idleSlowdown(const Workload &work, GatherAttr gather) {
  const Costs &costs = work.target.costs;
  const GpuModel &gpu = work.target.gpu;
  double threads = std::max(work.rows, work.edges / gather.getPiece()) * gather.getLanes() *
                   work.slabs(gather.getFeatures());
  double waves = threads / (gpu.sms * gpu.gatherThreadsPerSm);
  return (1 + costs.lastWave / waves) *
         (1 + costs.unevenRows * (1 - work.meanDegree() / work.maxDegree));
}

double estimate(const Workload &work, GatherAttr gather) {
  const Costs &costs = work.target.costs;
  int groups = gather.getWarps() * kWarpSize / gather.getLanes();
  Demand demand(work, gather.getFeatures(), gather.getPad());
  demand.reads = l1Misses(work, gather.getFeatures(), groups);
  demand.planBytes = work.edges * (4 + (work.readsEdges ? work.elementBytes : 0));
  demand.issue = demand.gathering(work.edges) + work.edges * scoringTime(demand) +
                 work.rows * costs.gatherRow + demand.reads * work.gatheredRows * costs.gatherMiss;
  // A group loads its column indices together, so a narrow one loads few at a time.
  demand.issue += work.edges * costs.gatherIndex / gather.getLanes();
  bool multipliesFloats = work.needsWholeRows && work.elementBytes == 4;
  demand.issue *= idleSlowdown(work, gather) * (multipliesFloats ? costs.fusedGather : 1);
  demand.waiting = demand.dramReads() * costs.dramWait;
  // A group takes up to a piece of a row. The groups of a block share a longer row.
  double longest = std::max(std::min<double>(work.maxDegree, gather.getPiece()),
                            std::min<double>(work.maxDegree, gather.getSplit()) / groups);
  demand.longestBlock = longest / gather.getUnroll() * costs.gatherWait;
  bool joins = work.maxDegree > gather.getSplit() && !isa<EdgeMapOp>(work.op);
  demand.fixed += costs.gatherStart + joins * costs.gatherJoin;
  return demand.time(costs.gatherL2Rate, costs.gatherOverlap);
}

double estimate(const Workload &work, LockstepAttr lockstep) {
  const Costs &costs = work.target.costs;
  double waves = countWaves(work, lockstep), edges = work.edges / waves;
  double bytes = work.slabBytes(lockstep.getFeatures()) * work.gatheredRows;
  // A wave fetches each of its sources once, if L2 holds all that lie between its first group and
  // its last. Those drift apart as random walks do.
  double distinct = std::max(-work.sources * std::expm1(-edges / work.sources),
                             std::min(edges, work.sources / waves));
  double spread = 2 / std::sqrt(std::max(edges / lockstep.getGroups() / lockstep.getBlocks(), 4.0));
  double kept = std::min(work.target.gpu.l2FeatureBytes / (distinct * spread * bytes), 1.0);
  double fetched = waves * std::lerp(edges, distinct, kept) * bytes;
  double planBytes = work.edges * (5 + work.readsEdges * work.elementBytes);
  double held = lockstep.getFeatures() * static_cast<double>(sizeof(float));
  double slabs = work.slabs(lockstep.getFeatures());
  double missed = (fetched + planBytes) * slabs + work.rows * work.rowBytes();
  double hitting = work.edges * (bytes + held) * slabs / costs.lockstepRate;
  return costs.launch + waves * slabs * costs.lockstepWave +
         std::max(hitting + missed / costs.lockstepMissRate, missed / costs.dramRate) +
         work.readsEdges * work.edges * costs.orderedEdge +
         std::floor(work.maxDegree / lockstep.getPiece()) * costs.joinedPart;
}

/// The given order reads and writes rows sequentially. If rows share few neighbours, another order
/// is all but random, which costs most where a row's own data is shorter than a cache line. A
/// gather sorts nearby rows by length, so the given order stays most sequential if they are even.
double reorderingSlowdown(const Workload &work) {
  if (work.order == RowOrder::Given)
    return 1;
  const Costs &costs = work.target.costs;
  bool hasEdgeData = work.readsEdges || isa<EdgeMapOp>(work.op);
  bool hasShortData = work.rowBytes() < kLineBytes || (hasEdgeData && work.elementBytes == 2);
  return 1 + (hasShortData && work.hasNoReuse() ? costs.randomOrder : costs.otherOrder) +
         costs.evenOrder * work.meanDegree() / work.maxDegree;
}

} // namespace

double estimateTime(const Workload &work, mlir::Attribute schedule) {
  double time = llvm::TypeSwitch<mlir::Attribute, double>(schedule)
                    .Case<GatherAttr, LockstepAttr>([&](auto each) { return estimate(work, each); })
                    .Case([&](TilingAttr tiling) { return estimateTiles(work, tiling); });
  return time * reorderingSlowdown(work);
}

double estimateProductTime(const Costs &costs, CombineOp op, double rows, bool isFused) {
  constexpr int kProductsOfTerms = 6;
  int elementBytes = bytesOf(op.getType().getElementType());
  auto inputs = static_cast<double>(widthOf(op.getFeatures()));
  auto outputs = static_cast<double>(widthOf(op));
  if (isFused)
    return (rows + costs.tailRows) * inputs * std::max(outputs, 32.0) *
           (elementBytes == 4 ? kProductsOfTerms : 1) * costs.fusedProduct;
  return costs.launch +
         rows * std::max((inputs + outputs) * elementBytes / costs.streamingRate,
                         elementBytes == 4 ? inputs * outputs * costs.libraryFloats : 0);
}

} // namespace gnn
