// What a gather or a tiling asks of each part of the GPU, and the time that follows from that.
#ifndef GNN_LIB_ANALYSIS_DEMAND_H
#define GNN_LIB_ANALYSIS_DEMAND_H

#include "lib/Analysis/Workload.h"

namespace gnn {

/// All times are in microseconds.
struct Demand {
  /// A slab has `features`. With `copiesRows`, a kernel first copies the rows to align them.
  Demand(const Workload &work, int features, bool copiesRows);

  // A row's share of one slab.
  double accesses() const;
  double slabFeatures() const { return std::min<double>(features, work.width); }
  double slabHeads() const { return slabFeatures() / work.formula.headWidth(); }

  /// The time on the SMs to gather and add one slab of `edges`.
  double gathering(double edges) const;
  /// The feature rows that one slab reads from DRAM.
  double dramReads() const;
  /// DRAM, L2 and the SMs work at the same time, but not perfectly. So their times are combined by
  /// a p-norm with `overlap` as p, which lies between their sum and their maximum.
  double time(double l2Rate, double overlap) const;

  const Workload &work;
  const Costs &costs;
  int features;
  int accessBytes;

  /// Time that overlaps with nothing else.
  double fixed = costs.launch;
  double longestBlock = 0;
  // For each slab: the feature rows read from L2, the bytes of the plan, and the time that the SMs
  // spend issuing instructions and waiting for loads.
  double reads = 0;
  double planBytes = 0;
  double issue = 0;
  double waiting = 0;

private:
  double fetchedBytes() const;
  double streamedBytes() const;
  double coldShare() const;
};

} // namespace gnn

#endif
