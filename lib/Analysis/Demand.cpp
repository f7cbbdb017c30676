#include "lib/Analysis/Demand.h"

namespace gnn {

static bool endsInsideSector(const Workload &work) {
  return work.width * work.elementBytes % kSectorBytes != 0;
}

Demand::Demand(const Workload &work, int features, bool copiesRows)
    : work(work), costs(work.target.costs), features(features),
      accessBytes(copiesRows ? kAccessBytes : work.alignment()) {
  double rate = work.alignment() < kAccessBytes ? costs.copyRate : costs.streamingRate;
  if (copiesRows)
    fixed += costs.launch + 2 * work.sources * work.rowBytes() / rate;
}

double Demand::accesses() const { return slabFeatures() * work.elementBytes / accessBytes; }

double Demand::gathering(double edges) const {
  double row = costs.gatherAccess * accesses() + costs.gatherValue * slabFeatures();
  return edges *
         (costs.gatherEdge + row * work.gatheredRows + work.readsEdges * costs.gatherWeight);
}

/// The bytes that one slab fetches of one source.
double Demand::fetchedBytes() const {
  return work.gatheredRows *
         (work.slabBytes(features) + endsInsideSector(work) * costs.straddledBytes);
}

/// The results, and the destinations' own rows.
double Demand::streamedBytes() const {
  EdgeOp op = work.op;
  double ownRows = work.hasDot() ? work.rows * work.rowBytes() : 0;
  if (isa<EdgeMapOp>(*op))
    return ownRows + work.edges * widthOf(op->getResult(0)) * work.elementBytes;
  bool scatters = work.order != RowOrder::Given && endsInsideSector(work);
  return ownRows + work.rows * work.rowBytes() * (scatters ? costs.scatterSlowdown : 1);
}

/// The share of the data that isn't still in L2 from the kernel before.
double Demand::coldShare() const {
  double footprint =
      work.sources * work.gatheredRows * work.rowBytes() + streamedBytes() + planBytes;
  return std::max(1 - std::pow(work.target.gpu.l2WarmBytes / footprint, 2), 0.0);
}

double Demand::dramReads() const {
  const GpuModel &gpu = work.target.gpu;
  double misses = std::lerp(work.misses(gpu.l2FeatureBytes, features),
                            work.misses(gpu.l2SureBytes, features), costs.unsureShare);
  return coldShare() * std::min(reads, misses);
}

double Demand::time(double l2Rate, double overlap) const {
  double slabs = work.slabs(features), rowBytes = fetchedBytes() * slabs;
  double readOnce = planBytes * slabs + streamedBytes();
  double dram = (dramReads() * rowBytes + coldShare() * readOnce) / costs.dramRate;
  double l2 = (reads * rowBytes + readOnce) / l2Rate;
  double total = 0;
  for (double busy : {dram, l2, issue * slabs, waiting * slabs, longestBlock})
    total += std::pow(busy, overlap);
  return fixed + std::pow(total, 1 / overlap);
}

} // namespace gnn
