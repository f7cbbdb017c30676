// The loads that a chain starts before it needs their values. The plan says which those are.
#ifndef GNN_LIB_CONVERSION_CHAINS_LOADS_H
#define GNN_LIB_CONVERSION_CHAINS_LOADS_H

#include "lib/Conversion/Chains/Values.h"

namespace gnn {

class RowLoads {
public:
  explicit RowLoads(const TurnValues &values);

  /// Before the first turn, and within `startNextTurn`.
  void loadAhead() const;
  void startTurn() const;
  /// After a turn's last products. The next turn's rows go into registers, or else into L2.
  void startNextTurn() const;

  void startSweep(const Sweep &sweep);
  /// A whole operand, at the start of a sweep.
  Fragments readOperand(const Sweep &sweep, Value operand) const;
  /// For a chunk, before its products and after them.
  LoadedRows startEarly(const Sweep &sweep, Expr chunk) const;
  void startLate(const Sweep &sweep, Expr chunk, LoadedRows &loaded) const;

private:
  void prefetch(Walk::Turn turn) const;
  /// Loads `chunks` of the sweep's, from number `first` on.
  Run load(const Sweep &sweep, RowInput input, Expr first, int chunks) const;

  const TurnValues &values;
  const ChainPlan &plan = values.plan;
  Run ahead;
  /// Whole rows that were started before this sweep, and before the next.
  LoadedRows started, startedForNext;
};

} // namespace gnn

#endif
