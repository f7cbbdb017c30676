#include "lib/Analysis/Workload.h"

#include "lib/Analysis/Epilogues.h"
#include "lib/Analysis/Model.h"
#include "runtime/Graph/Profile.h"

#include "mlir/IR/TypeUtilities.h"

#include <cmath>
#include <numeric>

using namespace mlir;

namespace gnn {

using runtime::kProfiledWindowHeights;

/// The cost model divides by these counts, so it treats 0 as 1.
static double atLeastOne(int64_t count) { return static_cast<double>(std::max<int64_t>(count, 1)); }

/// The inputs from which each edge loads a whole row of features.
static SmallVector<Value> findGathered(EdgeOp op, int64_t width) {
  SmallVector<Value> gathered;
  for (auto [index, input] : llvm::enumerate(op.getInputs()))
    if (llvm::is_contained({Endpoint::Source, Endpoint::Edge}, op.getEndpoint(index)) &&
        widthOf(input) == width && (width > 1 || op.getEndpoint(index) == Endpoint::Source))
      gathered.push_back(input);
  return gathered;
}

static Type gatheredType(EdgeOp op, int64_t width) {
  SmallVector<Value> gathered = findGathered(op, width);
  return getElementTypeOrSelf(gathered.empty() ? op->getResult(0) : gathered.front());
}

Workload::Workload(EdgeOp op, ProfileAttr profile, RowOrder order)
    : op(op), target(Target::of(op)), formula(op), order(order),
      rows(atLeastOne(profile.getDestinations())), sources(atLeastOne(profile.getSources())),
      edges(atLeastOne(profile.getEdges())),
      // A reversed graph's profile has the longest row of the graph that it reverses.
      maxDegree(std::max(atLeastOne(profile.getMaxDegree()), meanDegree())),
      repeats(static_cast<double>(profile.getRepeats())),
      windowColumns(order == RowOrder::Clustered ? profile.getClusteredColumns()
                                                 : profile.getWindowColumns()),
      width(formula.width), elementBytes(bytesOf(gatheredType(op, width))),
      readsEdges(op.hasInput(Endpoint::Edge)),
      gatheredRows(std::max<int>(findGathered(op, width).size(), 1)),
      isMeasured(getProfile(op.getGraph())), needsWholeRows(hasFusedProduct(op)) {}

int Workload::alignment() const {
  return static_cast<int>(std::gcd<int64_t>(formula.headWidth() * elementBytes, kAccessBytes));
}

double Workload::slabs(int features) const {
  return static_cast<double>(llvm::divideCeilSigned(width, features));
}

double Workload::slabBytes(int features) const {
  return static_cast<double>(
      llvm::alignTo(std::min<int64_t>(width, features) * elementBytes, kSectorBytes));
}

double Workload::columns(int height) const {
  return repeats + atLeastOne(windowColumns[llvm::find(kProfiledWindowHeights, height) -
                                            kProfiledWindowHeights.begin()]);
}

double Workload::misses(double bytes, int features) const {
  double capacity = bytes / slabBytes(features) / gatheredRows;
  double held = meanDegree();
  double fetched = edges;
  if (capacity <= held)
    return fetched;
  for (size_t i = 0; i <= kProfiledWindowHeights.size(); ++i) {
    bool isWholeGraph = i == kProfiledWindowHeights.size();
    double total = isWholeGraph ? std::min(sources, fetched) : atLeastOne(windowColumns[i]);
    double each = isWholeGraph ? total : total / std::max(rows / kProfiledWindowHeights[i], 1.0);
    // The cache's size falls between two profiled heights, so interpolate on a log-log scale.
    if (each > capacity)
      return fetched * std::pow(total / fetched, std::log(capacity / held) / std::log(each / held));
    held = each;
    fetched = total;
  }
  return fetched;
}

} // namespace gnn
