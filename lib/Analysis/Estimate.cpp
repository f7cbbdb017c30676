// The constants are fitted to timings on an H100; docs/internals/cost-model.md has the method.

#include "lib/Analysis/Estimate.h"

#include "lib/Analysis/WarpRoles.h"

#include <cmath>

namespace gnn {
namespace {

// Microseconds.
constexpr double kLaunch = 4.6;
constexpr double kRingStart = 1;
constexpr double kJoin = 3.1;

// Microseconds of the whole GPU, in each slab.
constexpr double kGatherRow = 20e-6;
constexpr double kGatherEdge = 4.7e-6;
constexpr double kGatherWeight = 3e-6;
constexpr double kGatherAccess = 0.38e-6;
constexpr double kGatherMiss = 1.4e-6;
constexpr double kTileRow = 11e-6;
constexpr double kTileColumn = 6.3e-6;
constexpr double kTileSum = 0.26e-6;
constexpr double kRestSum = 5.1e-6;
constexpr double kSpreadEdge = 2.4e-6;
constexpr double kSplitValue = 0.28e-6;
// The same, per multiply-add.
constexpr double kWgmma = 1.8e-9;
constexpr double kMma = 5e-9;
constexpr double kMmaOfTerms = 16e-9;

// The same units, for attention and edge maps. What a gather adds for each edge, access or head.
constexpr double kSoftmaxEdge = 2e-6;
constexpr double kSoftmaxAccess = 1e-6;
constexpr double kDotAccess = 0.66e-6;
constexpr double kGatherDraw = 3.4e-6;
constexpr double kGatherResult = 2.7e-6;
// What tiles take for each row that they load, each sum, and each multiply-add with `mma`.
constexpr double kScoreColumn = 8e-6;
constexpr double kScoreSum = 0.61e-6;
constexpr double kScoreMma = 6.3e-9;
// What tiles take for each head of each element, by how its weight is computed or stored.
constexpr double kFactoredElement = 0.23e-6;
constexpr double kScoredElement = 0.52e-6;
constexpr double kSkippedElement = 0.37e-6;
constexpr double kStoredElement = 0.23e-6;
// What tiles take to visit an edge or look up its id, for each head, and to store an edge.
constexpr double kWalkedEdge = 1.4e-6;
constexpr double kFoundEdge = 7.3e-6;
constexpr double kStoredEdge = 7.2e-6;

/// The edges that hybrid tiles leave out are gathered by fewer warps than a gather kernel has.
constexpr double kRestSlowdown = 3;
/// Rows that end inside a sector cost more to write out of order.
constexpr double kScatterSlowdown = 1.8;
/// DRAM, L2 and the SMs work at the same time, but not perfectly. Their times are combined by a
/// p-norm with this p, which lies between their sum and their maximum.
constexpr double kOverlap = 2.6;

/// What a schedule asks of the GPU.
struct Demand {
  Demand(const Workload &work, int features, bool copiesRows)
      : work(work), features(features), accessBytes(copiesRows ? kAccessBytes : work.alignment()) {
    if (copiesRows)
      fixed += kLaunch + 2 * work.sources * work.rowBytes() / work.target.gpu.copyRate;
  }

  double accesses() const {
    return std::min<double>(features * work.elementBytes, work.rowBytes()) / accessBytes;
  }

  double gathering(double edges) const {
    return edges * (kGatherEdge + kGatherAccess * accesses() * work.gatheredRows +
                    (work.readsEdges ? kGatherWeight : 0));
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
    return ownRows + work.rows * work.rowBytes() * (scatters ? kScatterSlowdown : 1);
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
        cold * traffic(std::min(reads, work.misses(gpu.l2FeatureBytes, features))) / gpu.dramRate;
    double total = 0;
    for (double busy : {dram, traffic(reads) / gpu.l2Rate, issue * slabs})
      total += std::pow(busy, kOverlap);
    return fixed + std::pow(total, 1 / kOverlap);
  }

  const Workload &work;
  int features;
  int accessBytes;
  double fixed = kLaunch;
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
double multiplyTime(const TileShape &shape) {
  if (!shape.isF32())
    return (shape.instruction == Instruction::Wgmma ? kWgmma : kMma) * shape.rows;
  return (kMmaOfTerms * shape.rows + kSplitValue) * (shape.terms + 3) / 6 * (1 + shape.isWeighted);
}

/// What the gather spends on an edge's score, beside its message.
double scoringTime(const Demand &demand) {
  EdgeOp op = demand.work.op;
  double time = demand.work.hasDot() ? kDotAccess * demand.accesses() : 0;
  if (isSoftmax(op))
    time += kSoftmaxEdge + kSoftmaxAccess * demand.accesses();
  else if (isa<EdgeMapOp>(*op) && demand.work.hasDot())
    time += kGatherResult * demand.slabHeads();
  return time + (op.getFormula().getOps<RandomOp>().empty() ? 0 : kGatherDraw * demand.slabHeads());
}

/// Attention or an edge map, on tiles.
double estimateScores(const Workload &work, const TileShape &shape) {
  Demand demand(work, shape.slabHeads() * shape.headWidth, /*copiesRows=*/false);
  demand.reads = work.columns(shape.rows);
  double padded = demand.reads + work.rows / shape.rows * shape.columns / 2;
  demand.planBytes = padded * (4 + shape.rows / 8.0);
  if (shape.findsEdges)
    demand.planBytes += padded * shape.rows / 8 + work.edges * 4;

  double element = kScoredElement;
  double edge = shape.findsEdges ? kFoundEdge * demand.slabHeads() : 0;
  if (!shape.hasValues) {
    element = kStoredElement;
    edge = kStoredEdge;
  } else if (shape.isFactored) {
    element = kFactoredElement;
  } else if (shape.skipsZeros) {
    element = kSkippedElement;
    edge += kWalkedEdge * demand.slabHeads();
  } else if (shape.findsEdges) {
    element += kFoundEdge / 2; // Paid for every element, even if it is no edge.
  }
  double products = (shape.instruction == Instruction::Wgmma ? kWgmma : kScoreMma) *
                    shape.features * (shape.hasKeys + shape.hasValues);
  double staging = kScoreColumn * shape.operands * (1 + double{kWordColumns} / shape.columns) / 2;
  demand.issue = padded * (staging + shape.rows * (products + demand.slabHeads() * element)) +
                 work.edges * edge + work.rows * (kTileRow + shape.features * kScoreSum);
  demand.fixed += kRingStart + (shape.hasValues && work.maxDegree > 256 ? kJoin : 0);
  return demand.time();
}

} // namespace

double estimateTime(const Workload &work, GatherAttr gather) {
  Demand demand(work, gather.getFeatures(), gather.getPad());
  demand.reads = work.misses(work.target.gpu.l1FeatureBytes, gather.getFeatures());
  demand.planBytes = work.edges * (4 + (work.readsEdges ? work.elementBytes : 0));
  demand.issue = demand.gathering(work.edges) + work.edges * scoringTime(demand) +
                 work.rows * kGatherRow + demand.reads * work.gatheredRows * kGatherMiss;
  return demand.time();
}

double estimateTime(const Workload &work, TilingAttr tiling) {
  TileShape shape = chooseRoles(work.op, tiling);
  if (shape.hasScores())
    return estimateScores(work, shape);
  auto op = llvm::cast<AggregateOp>(work.op);
  Demand demand(work, shape.features, work.alignment() < kAccessBytes || op.getColumnScale());
  double columns = work.columns(shape.rows);
  double rest = 0;
  if (tiling.getMinEdges() > 1) {
    double lone = loneShare(work, shape.rows);
    double paired = tiling.getMinEdges() > 2 ? lone * (1 - lone) / 2 : 0;
    rest = columns * (lone + 2 * paired);
    columns *= 1 - lone - paired;
    demand.issue = kRestSlowdown * demand.gathering(rest) + work.rows * shape.features * kRestSum;
  }
  double padded = columns + work.rows / shape.rows * shape.columns / 2;
  demand.reads = columns + rest;
  demand.planBytes = padded * (4 + shape.rows / 8.0) + rest * 4;
  demand.issue += padded * (kTileColumn + multiplyTime(shape) * shape.features) +
                  work.rows * (kTileRow + shape.features * kTileSum);
  // A window that holds a hub is split, and joined by a second kernel.
  demand.fixed += kRingStart + (work.maxDegree > 256 ? kJoin : 0);
  if (shape.isWeighted) {
    double weightBytes = padded * shape.rows * shape.elementBytes;
    demand.fixed += kLaunch + work.edges * kSpreadEdge + weightBytes / work.target.gpu.dramRate;
    demand.planBytes += weightBytes;
  }
  return demand.time();
}

double estimateProductTime(CombineOp op, double rows, bool isFused) {
  // Microseconds of the whole GPU, per multiply-add.
  constexpr double kFusedHalves = 8e-9;
  constexpr double kFusedFloats = 31e-9;
  constexpr double kLibraryFloats = 48e-9;
  // When the last blocks multiply, no gathering is left to overlap with. That costs as much as this
  // many more rows.
  constexpr double kTailRows = 45e3;
  double streamingRate = Target::of(op).gpu.streamingRate;
  int elementBytes = bytesOf(op.getType().getElementType());
  auto inputs = static_cast<double>(widthOf(op.getFeatures()));
  auto outputs = static_cast<double>(widthOf(op));
  if (isFused)
    return (rows + kTailRows) * inputs * std::max(outputs, 32.0) *
           (elementBytes == 4 ? kFusedFloats : kFusedHalves);
  return kLaunch + rows * std::max((inputs + outputs) * elementBytes / streamingRate,
                                   elementBytes == 4 ? inputs * outputs * kLibraryFloats : 0);
}

} // namespace gnn
