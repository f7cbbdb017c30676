// A chain's aggregations. Its edges are in the order of their destinations, so each destination's
// are one segment of them.
#ifndef GNN_LIB_CONVERSION_CHAINS_SEGMENTS_H
#define GNN_LIB_CONVERSION_CHAINS_SEGMENTS_H

#include "lib/Conversion/Chains/Walk.h"

namespace gnn {

/// Where segments end among a warp's 16 edges, and shared memory that their messages pass through.
struct Segments {
  explicit Segments(const Walk &walk);

  /// Starts each turn.
  void lookUpRows() const;
  /// In each turn, before any message is added.
  void findEnds() const;
  /// `run` counts from the span's start. Part 0 is the messages, and part 1 a softmax's scores.
  void stage(int part, const RowLayout &layout, Expr run, Expr half, Elements values) const;
  Expr stagedRow(int part, Expr edge) const;

  const Walk &walk;
  Expr staged, targets, degrees;
  /// For each of the lane's two edges, where its destination's edges begin and end.
  Array bounds = words("bounds", 4);
  /// Points to a bit for each of the 16 edges, which is set if that is its destination's last.
  Expr ends = variable("ends", integer(0));
};

/// An aggregation's result. A warp stores each row that lies within its range. A row that several
/// ranges share gets a partial result from each, and a last kernel joins those in order.
class SegmentReduction {
public:
  SegmentReduction(const Segments &segments, const Sweep &sweep, Value result,
                   int &spareSharedBytes);

  /// Adds the span whose messages have been staged. The whole warp must be here.
  void add(Expr span) const;
  /// At the end of a range, this stores the state of the row that goes on.
  void finishTurn() const;
  /// Adds the last kernel, which also fills the rows that have no edge.
  void join(ProgramBuilder &program) const;

private:
  // A *state* is what some of a row's edges make of some features. It has `fields` floats for each.

  Array emptyState(StringRef name) const;
  void merge(Array state, Array other) const;
  /// Replaces each segment's last message with the state of them all, unless that has more fields.
  void foldSegments() const;
  /// The lane's state of the staged messages from `first` to `last`, which are one segment.
  Array stateOf(Expr first, Expr last) const;
  void storeRow(Array state, const RunPlace &place, Expr degree) const;
  /// Each range has two: of a row that began before it, and of one that goes on after it.
  Expr partialAt(Expr range, bool goesOn, Expr feature) const;

  const Segments &segments;
  const Walk &walk;
  Value result;
  Reducer reducer;
  int fields;
  RowLayout layout;
  Buffer partials;
  /// The state of the row that is still open. A lane has two features of each span.
  OwnArrays open;
};

} // namespace gnn

#endif
