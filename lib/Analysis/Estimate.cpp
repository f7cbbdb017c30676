// The constants are fitted to timings on an H100; docs/scheduling.md has the method.

#include "lib/Analysis/Estimate.h"

#include "lib/Analysis/WarpRoles.h"

#include <cmath>

namespace gnn {
namespace {

// Bytes, and bytes per microsecond.
constexpr double kL1FeatureBytes = 38e3;
constexpr double kWarmBytes = 8.7e6;
constexpr double kDramRate = 2.5e6;
constexpr double kL2Rate = 12e6;

// Microseconds.
constexpr double kLaunch = 4.1;
constexpr double kRingStart = 1.5;
constexpr double kJoin = 3.3;

// Microseconds of the whole GPU, per slab.
constexpr double kGatherRow = 12e-6;
constexpr double kGatherEdge = 5.8e-6;
constexpr double kGatherWeight = 3.9e-6;
constexpr double kGatherAccess = 0.31e-6;
constexpr double kTileColumn = 8.5e-6;
constexpr double kTileSum = 0.57e-6;
constexpr double kRestRow = 100e-6;
constexpr double kSpreadEdge = 2.9e-6;
/// Per multiply-add.
constexpr double kWgmma = 2.7e-9;
constexpr double kMma = 5e-9;
constexpr double kMmaOfTerms = 24e-9;
/// A tile kernel has fewer warps to gather with.
constexpr double kRestSlowdown = 2.9;

/// What a schedule asks of the GPU.
struct Demand {
  Demand(const Workload &work, int features, bool pads)
      : work(work), features(features), accessBytes(pads ? kAccessBytes : work.alignment()),
        streamed(work.rows * work.rowBytes()) {
    if (pads) {
      fixed += kLaunch;
      streamed += 2 * work.sources * work.rowBytes();
    }
  }

  double gathering(double edges) const {
    double accesses = std::min<double>(features * work.elementBytes, work.rowBytes()) / accessBytes;
    return edges * (kGatherEdge + kGatherAccess * accesses + (work.readsEdges ? kGatherWeight : 0));
  }

  /// DRAM, L2 and the SMs work at once, so the time is a soft maximum of theirs.
  double time() const {
    double slabs = work.slabs(features);
    double sequential = streamed + planBytes * slabs;
    auto traffic = [&](double rows) {
      return rows * slabs * work.slabBytes(features) + sequential;
    };
    double footprint = work.sources * work.rowBytes() + streamed + planBytes;
    double cold = std::max(1 - std::pow(kWarmBytes / footprint, 2), 0.0);
    double dram =
        cold * traffic(std::min(reads, work.misses(kL2FeatureBytes, features))) / kDramRate;
    double l2 = traffic(reads) / kL2Rate;
    return fixed + std::cbrt(std::pow(dram, 3) + std::pow(l2, 3) + std::pow(issue * slabs, 3));
  }

  const Workload &work;
  int features;
  int accessBytes;
  /// The bytes of results and copies.
  double streamed;
  double fixed = kLaunch;
  // Per slab: the feature rows read from L2, the bytes of the plan, and the time on the SMs.
  double reads = 0;
  double planBytes = 0;
  double issue = 0;
};

/// The share of a window's columns that have one edge. By Good and Turing's argument, it is the
/// exponent at which the number of distinct columns grows with the window's height.
double loneShare(const Workload &work, int height) {
  return std::clamp(1 + std::log2(work.columns(2 * height) / work.columns(height / 2)) / 2, 0.0,
                    1.0);
}

double multiplyAddTime(const TileShape &shape) {
  if (!shape.isF32())
    return shape.instruction == Instruction::Wgmma ? kWgmma : kMma;
  return kMmaOfTerms * (shape.terms + 1) / 4 * (shape.isWeighted ? 2 : 1);
}

} // namespace

double estimateTime(const Workload &work, GatherAttr gather) {
  Demand demand(work, gather.getFeatures(), gather.getPad());
  demand.reads = work.misses(kL1FeatureBytes, gather.getFeatures());
  demand.planBytes = work.edges * (4 + (work.readsEdges ? work.elementBytes : 0));
  demand.issue = demand.gathering(work.edges) + work.rows * kGatherRow;
  return demand.time();
}

double estimateTime(const Workload &work, TilingAttr tiling) {
  AggregateOp op = work.op;
  TileShape shape = chooseRoles(op, tiling);
  Demand demand(work, shape.features, work.alignment() < kAccessBytes || op.getColumnScale());
  double columns = work.columns(shape.rows);
  double rest = 0;
  if (tiling.getMinEdges() > 1) {
    double lone = loneShare(work, shape.rows);
    double paired = tiling.getMinEdges() > 2 ? lone * (1 - lone) / 2 : 0;
    rest = columns * (lone + 2 * paired);
    columns *= 1 - lone - paired;
    demand.issue = kRestSlowdown * demand.gathering(rest) + work.rows * kRestRow;
  }
  double padded = columns + work.rows / shape.rows * shape.columns / 2;
  demand.reads = columns + rest;
  demand.planBytes = padded * (4 + shape.rows / 8.0) + rest * 4;
  demand.issue += padded * (kTileColumn + multiplyAddTime(shape) * shape.rows * shape.features) +
                  work.rows * shape.features * kTileSum;
  // A window that holds a hub is split, and joined by a second kernel.
  demand.fixed += kRingStart + (work.maxDegree > 256 ? kJoin : 0);
  if (shape.isWeighted) {
    double weightBytes = padded * shape.rows * shape.elementBytes;
    demand.fixed += kLaunch + work.edges * kSpreadEdge + weightBytes / kDramRate;
    demand.planBytes += weightBytes;
  }
  return demand.time();
}

} // namespace gnn
