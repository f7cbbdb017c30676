#ifndef GNN_LIB_ANALYSIS_WORKLOAD_H
#define GNN_LIB_ANALYSIS_WORKLOAD_H

#include "dialects/GNN/Formula.h"
#include "lib/Analysis/TileShape.h"

#include <cmath>

namespace gnn {

inline constexpr int kSectorBytes = 32;
inline constexpr int kLineBytes = 128;

/// An op on the edges of a profiled graph whose rows are in one order, as the cost model sees it.
struct Workload {
  Workload(EdgeOp op, ProfileAttr profile, RowOrder order);

  std::optional<bool> forced(Technique technique) const { return getForced(op, technique); }
  bool hasDot() const { return !EdgeOp(op).getFormula().getOps<HeadSumOp>().empty(); }
  double meanDegree() const { return edges / rows; }
  double rowBytes() const { return static_cast<double>(width) * elementBytes; }
  /// The largest access that every row is aligned to, in bytes.
  int alignment() const;
  /// The bytes that are read or written at least once.
  double footprint() const { return (sources + rows) * rowBytes() + edges * 4; }
  bool fitsL2() const { return footprint() < target.gpu.l2Bytes; }
  /// Whether even many rows together share hardly any neighbours.
  bool hasNoReuse() const { return edges < 1.2 * columns(128); }
  double slabs(int features) const;
  /// The whole sectors of a row that one slab reads, in bytes.
  double slabBytes(int features) const;

  /// The condensed columns summed over all windows of a profiled height.
  double columns(int height) const;
  double columnsPerWindow(int height) const { return columns(height) / std::ceil(rows / height); }
  /// The feature rows that one slab fetches through a cache of `bytes`: the columns of the tallest
  /// windows that it holds whole.
  double misses(double bytes, int features) const;

  EdgeOp op;
  Target target;
  FormulaShape formula;
  RowOrder order;
  double rows;
  double sources;
  double edges;
  double maxDegree;
  double repeats;
  llvm::ArrayRef<int64_t> windowColumns;
  int64_t width;
  int elementBytes;
  bool readsEdges;
  /// The rows of `width` features that each edge reads.
  int gatheredRows;
  /// False for the profile that stands in for a missing one.
  bool isMeasured;
  /// A fused product needs each row in one block.
  bool needsWholeRows;
};

} // namespace gnn

#endif
