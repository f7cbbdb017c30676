#ifndef GNN_LIB_CONVERSION_CHAINS_PRODUCERS_H
#define GNN_LIB_CONVERSION_CHAINS_PRODUCERS_H

#include "lib/Conversion/Chains/Walk.h"
#include "lib/Conversion/Tile/Ring.h"

namespace gnn {

/// Four more warps, which gather the next turn's rows into shared memory while the others multiply.
/// Each producer thread copies the runs of one thread in every group of four consumer warps.
class Producers {
public:
  /// A barrier for the whole block must follow.
  explicit Producers(const Walk &walk);

  /// `thread` numbers the producers' threads.
  void produce(Expr thread) const;

  // For a consumer.
  void startTurn() const { ring.awaitFilled(ring.stageOf(*turn)); }
  Run read(RowInput input, Expr run, Expr half) const;
  void finishTurn() const;

private:
  /// Where a consumer thread's run is.
  Expr locate(RowInput input, Expr stage, Expr thread, Expr run, Expr half) const;

  const Walk &walk;
  const ChainPlan &plan;
  Ring ring{ChainPlan::kGatheredTurns};
  Expr turn = variable("gathered_turn", integer(0));
  llvm::DenseMap<RowInput, Expr> rows;
};

} // namespace gnn

#endif
