#ifndef GNN_LIB_CONVERSION_CHAINS_OUTERS_H
#define GNN_LIB_CONVERSION_CHAINS_OUTERS_H

#include "lib/Conversion/Chains/Walk.h"
#include "lib/Conversion/Tile/Mma.h"
#include "lib/Conversion/Tile/Ring.h"

namespace gnn {

/// The weights' gradients that a chain sums. Four warps put their rows of each factor in shared
/// memory, and each then multiplies 16 of the left features by all of the right ones.
class Outers {
public:
  /// A barrier for the whole block must follow.
  explicit Outers(const Walk &walk);

  /// Waits until the last turn's factors have been read.
  void startTurn() const { ring.awaitFree(stage()); }
  void stage(Value factor, Expr run, Expr half, Elements values) const;
  void finishTurn() const;
  /// After the last turn. The partial sums are then added by another kernel.
  SmallVector<PartialSum> store() const;

private:
  /// Each four warps have one stage of the ring to themselves.
  Stage stage() const { return {*turn * ring.stages + group, group}; }

  const Walk &walk;
  Instruction instruction = bestInstruction();
  Ring ring;
  Expr group = let("group", walk.warp / kGroupWarps);
  Expr firstOwn = let("first_own", walk.warp % kGroupWarps * kBand);
  Expr turn = variable("outer_turn", integer(0));
  llvm::DenseMap<Value, SharedTile> tiles;
  llvm::MapVector<Operation *, RegisterTile> sums;
};

} // namespace gnn

#endif
