// A chain's results that combine several rows. Both kinds add in a fixed order.
#ifndef GNN_LIB_CONVERSION_CHAINS_REDUCTIONS_H
#define GNN_LIB_CONVERSION_CHAINS_REDUCTIONS_H

#include "lib/Conversion/Chains/Walk.h"

namespace gnn {

/// The sum of all rows. Each range leaves a partial sum.
class ColumnSums {
public:
  ColumnSums(const Walk &walk, const Sweep &sweep, Value result, int &spareSharedBytes);

  /// `values` is the sum of the lane's two rows, for one run. The whole warp must be here.
  void add(Expr run, Array values) const;
  /// After the last turn. The partial sums are then added by another kernel.
  PartialSum store() const;

private:
  const Walk &walk;
  Value result;
  RowLayout layout;
  OwnArrays sums;
};

/// Where a warp's 16 edges end their destinations' rows, and shared memory to turn its messages.
struct Segments {
  explicit Segments(const Walk &walk);

  /// In each turn, before any message is added.
  void findEnds() const;
  /// `run` counts from the span's start.
  void stage(const RowLayout &layout, Expr run, Expr half, Elements messages) const;

  const Walk &walk;
  Expr staged, targets, factors;
};

/// An aggregation's result. A warp stores each row that lies within its range. A row that several
/// ranges share gets a partial result from each, and a last kernel joins those.
class RowReduction {
public:
  RowReduction(const Segments &segments, const Sweep &sweep, Value result, int &spareSharedBytes);

  /// Adds the span whose messages have been staged. The whole warp must be here.
  void add(Expr span) const;
  /// After the last turn.
  void storeOpenRow() const;
  /// Adds the last kernel, which also clears the rows that have no edge.
  void join(ProgramBuilder &program) const;

private:
  const Segments &segments;
  const Walk &walk;
  Value result;
  Reducer reducer;
  RowLayout layout;
  /// Two rows for each range: what it has of a row that began before it, and of one that goes on.
  Buffer partials;
  /// What the row that is still open has so far. A lane has two features of each span.
  OwnArrays open;
};

} // namespace gnn

#endif
