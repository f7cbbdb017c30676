#include "lib/Analysis/Estimate.h"

#include "lib/Analysis/Schedules.h"
#include "lib/Analysis/WarpRoles.h"

#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

namespace gnn {
namespace {

/// What a schedule asks of the GPU.
struct Demand {
  Demand(const Workload &work, int features, bool copiesRows)
      : work(work), costs(work.target.costs), features(features),
        accessBytes(copiesRows ? kAccessBytes : work.alignment()) {
    double rate = work.alignment() < kAccessBytes ? costs.copyRate : costs.streamingRate;
    if (copiesRows)
      fixed += costs.launch + 2 * work.sources * work.rowBytes() / rate;
  }

  double accesses() const {
    return std::min<double>(features * work.elementBytes, work.rowBytes()) / accessBytes;
  }

  double gathering(double edges) const {
    return edges * (costs.gatherEdge + costs.gatherAccess * accesses() * work.gatheredRows +
                    (work.readsEdges ? costs.gatherWeight : 0));
  }

  double slabHeads() const {
    return std::min<double>(features, work.width) / work.formula.headWidth();
  }

  /// The bytes of the results and of the destinations' own rows.
  double streamed() const {
    EdgeOp op = work.op;
    double ownRows = work.hasDot() ? work.rows * work.rowBytes() : 0;
    if (isa<EdgeMapOp>(*op))
      return ownRows + work.edges * widthOf(op->getResult(0)) * work.elementBytes;
    bool scatters = work.order != RowOrder::Given && work.width * work.elementBytes % kSectorBytes;
    return ownRows + work.rows * work.rowBytes() * (scatters ? costs.scatterSlowdown : 1);
  }

  double time() const {
    const GpuModel &gpu = work.target.gpu;
    double slabs = work.slabs(features);
    auto traffic = [&](double rows) {
      return (rows * work.gatheredRows * work.slabBytes(features) + planBytes) * slabs + streamed();
    };
    double footprint = work.sources * work.gatheredRows * work.rowBytes() + streamed() + planBytes;
    double cold = std::max(1 - std::pow(gpu.l2WarmBytes / footprint, 2), 0.0);
    double dram =
        cold * traffic(std::min(reads, work.misses(gpu.l2FeatureBytes, features))) / costs.dramRate;
    double total = 0;
    for (double busy : {dram, traffic(reads) / costs.l2Rate, issue * slabs})
      total += std::pow(busy, costs.overlap);
    return fixed + std::pow(total, 1 / costs.overlap);
  }

  const Workload &work;
  const Costs &costs;
  int features;
  int accessBytes;
  double fixed = costs.launch;
  // Per slab: the feature rows read from L2, the bytes of the plan, and the time on the SMs.
  double reads = 0;
  double planBytes = 0;
  double issue = 0;
};

/// The share of a window's columns that have only one edge. By the Good-Turing estimate, this is
/// the exponent with which the number of distinct columns grows with the window's height.
double loneShare(const Workload &work, int height) {
  return std::clamp(1 + std::log2(work.columns(2 * height) / work.columns(height / 2)) / 2, 0.0,
                    1.0);
}

/// The time to multiply one feature of one column by a tile's rows.
double multiplyTime(const Costs &costs, const TileShape &shape) {
  if (!shape.isF32())
    return (shape.instruction == Instruction::Wgmma ? costs.wgmma : costs.mma) * shape.rows;
  if (!shape.stagesFloats())
    return (costs.wgmmaOfTerms * shape.rows * (shape.isWeighted ? costs.weighedTerms : 1) +
            costs.stagedValue) *
           (shape.terms + 3) / 6;
  return (costs.mmaOfTerms * shape.rows + costs.splitValue) * (shape.terms + 3) / 6 *
         (1 + shape.isWeighted);
}

/// What the gather spends on an edge's score, beside its message.
double scoringTime(const Demand &demand) {
  const Costs &costs = demand.costs;
  EdgeOp op = demand.work.op;
  bool isF32 = demand.work.elementBytes == 4;
  double time = demand.work.hasDot()
                    ? (isF32 ? costs.floatDotAccess : costs.dotAccess) * demand.accesses()
                    : 0;
  if (isa<AggregateOp>(*op) && !isSoftmax(op) && demand.work.hasDot())
    time +=
        costs.summedDotFeature * demand.accesses() * demand.accessBytes / demand.work.elementBytes;
  if (isSoftmax(op))
    time += isF32 ? costs.floatSoftmaxAccess * demand.accesses()
                  : costs.softmaxEdge + costs.softmaxAccess * demand.accesses();
  else if (isa<EdgeMapOp>(*op) && demand.work.hasDot())
    time += costs.gatherResult * demand.slabHeads();
  return time +
         (op.getFormula().getOps<RandomOp>().empty() ? 0 : costs.gatherDraw * demand.slabHeads());
}

/// A ScoreForm, on tiles.
double estimateScores(const Workload &work, const TileShape &shape) {
  const Costs &costs = work.target.costs;
  Demand demand(work, shape.slabHeads() * shape.headWidth, /*copiesRows=*/false);
  demand.reads = work.columns(shape.rows);
  double padded = demand.reads + work.rows / shape.rows * shape.columns / 2;
  demand.planBytes = padded * (4 + shape.rows / 8.0);
  if (shape.findsEdges)
    demand.planBytes += padded * shape.rows / 8 + work.edges * 4;

  double element = costs.scoredElement;
  double edge = shape.findsEdges ? costs.foundEdge * demand.slabHeads() : 0;
  if (shape.isEdgeMap()) {
    element = costs.storedElement;
    edge = costs.storedEdge;
  } else if (shape.isFactored) {
    element = costs.factoredElement;
  } else if (shape.skipsZeros) {
    element = costs.skippedElement;
    edge += costs.walkedEdge * demand.slabHeads();
  } else if (shape.findsEdges) {
    element += costs.foundEdge / 2; // Paid for every element, even if it is no edge.
  }
  // A softmax's first message and its score are counted above.
  if (!shape.isEdgeMap() && (!isSoftmax(work.op) || shape.wideSums + shape.narrowSums > 1)) {
    size_t steps = EdgeOp(work.op).getFormula().getOperations().size();
    element += costs.formulaStep * static_cast<double>(steps) -
               (isSoftmax(work.op) ? 0 : costs.scoredElement / 2);
  }
  if (shape.isF32())
    element += costs.splitElement * shape.wideSums;
  double rate = shape.instruction == Instruction::Wgmma ? costs.wgmma : costs.scoreMma;
  double products = rate * (shape.isF32() ? shape.terms * (shape.terms + 1) / 2 : 1) *
                    shape.features * (shape.hasKeys + shape.wideSums);
  double staging =
      costs.scoreColumn * shape.operands * (1 + double{kWordColumns} / shape.columns) / 2;
  if (shape.isF32())
    staging += costs.scoreValue * shape.features * shape.operands;
  demand.issue =
      padded * (staging + shape.rows * (products + demand.slabHeads() * element)) +
      work.edges * edge +
      work.rows *
          (costs.tileRow +
           shape.features * (shape.isF32() ? costs.floatScoreSum * (shape.wideSums + shape.hasKeys)
                                           : costs.scoreSum));
  if (shape.isF32() && shape.blocksPerSm(work.target) == 1)
    demand.issue *= costs.loneBlock;
  demand.fixed += costs.ringStart + (!shape.isEdgeMap() && work.maxDegree > 256 ? costs.join : 0);
  return demand.time();
}

double estimate(const Workload &work, GatherAttr gather) {
  const Costs &costs = work.target.costs;
  Demand demand(work, gather.getFeatures(), gather.getPad());
  demand.reads = work.misses(work.target.gpu.l1FeatureBytes, gather.getFeatures());
  demand.planBytes = work.edges * (4 + (work.readsEdges ? work.elementBytes : 0));
  demand.issue = demand.gathering(work.edges) + work.edges * scoringTime(demand) +
                 work.rows * costs.gatherRow + demand.reads * work.gatheredRows * costs.gatherMiss;
  return demand.time();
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

double estimate(const Workload &work, TilingAttr tiling) {
  TileShape shape = chooseRoles(work.op, tiling);
  if (shape.hasScores())
    return estimateScores(work, shape);
  const Costs &costs = work.target.costs;
  auto op = llvm::cast<AggregateOp>(work.op);
  Demand demand(work, shape.features,
                work.alignment() < kAccessBytes ||
                    (op.getColumnScale() && !shape.scalesInStages()));
  double columns = work.columns(shape.rows);
  double rest = 0;
  if (tiling.getMinEdges() > 1) {
    double lone = loneShare(work, shape.rows);
    double paired = tiling.getMinEdges() > 2 ? lone * (1 - lone) / 2 : 0;
    rest = columns * (lone + 2 * paired);
    columns *= 1 - lone - paired;
    demand.issue =
        costs.restSlowdown * demand.gathering(rest) + work.rows * shape.features * costs.restSum;
  }
  double padded = columns + work.rows / shape.rows * shape.columns / 2;
  demand.reads = columns + rest;
  demand.planBytes = padded * (4 + shape.rows / 8.0) + rest * 4;
  demand.issue += padded * (costs.tileColumn + multiplyTime(costs, shape) * shape.features) +
                  work.rows * (costs.tileRow + shape.features * costs.tileSum);
  // A window that holds a hub is split, and joined by a second kernel.
  demand.fixed += costs.ringStart + (work.maxDegree > 256 ? costs.join : 0);
  if (shape.isWeighted) {
    demand.fixed += costs.launch + (work.edges - rest) * costs.orderedEdge;
    demand.planBytes += (work.edges - rest) * shape.elementBytes + padded * shape.rows / 8;
    // In float32, placing the weights is part of the time to multiply.
    if (!shape.isF32())
      demand.issue += padded * shape.rows * shape.featureWarps * costs.weighedElement;
  }
  return demand.time();
}

} // namespace

double estimateTime(const Workload &work, mlir::Attribute schedule) {
  return llvm::TypeSwitch<mlir::Attribute, double>(schedule)
      .Case<GatherAttr, LockstepAttr, TilingAttr>([&](auto each) { return estimate(work, each); });
}

double estimateProductTime(const Costs &costs, CombineOp op, double rows, bool isFused) {
  int elementBytes = bytesOf(op.getType().getElementType());
  auto inputs = static_cast<double>(widthOf(op.getFeatures()));
  auto outputs = static_cast<double>(widthOf(op));
  if (isFused)
    return (rows + costs.tailRows) * inputs * std::max(outputs, 32.0) *
           (elementBytes == 4 ? costs.fusedFloats : costs.fusedHalves);
  return costs.launch +
         rows * std::max((inputs + outputs) * elementBytes / costs.streamingRate,
                         elementBytes == 4 ? inputs * outputs * costs.libraryFloats : 0);
}

} // namespace gnn
