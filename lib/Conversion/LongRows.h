#ifndef GNN_LIB_CONVERSION_LONGROWS_H
#define GNN_LIB_CONVERSION_LONGROWS_H

#include "lib/Conversion/Epilogue.h"

namespace gnn {

/// Recomputes a long row's non-finite sums with a whole block of the join kernel, so that no thread
/// walks a hub's edges alone. The threads of each of the block's rows take a share of the edges.
class LongRows {
public:
  /// Comes first in the kernel, outside any branch. The epilogue's sums must be from tiles.
  LongRows(KernelBuilder &kernel, Epilogue &epilogue, const Chunk &chunk, int count);

  /// Leaves this thread's sums to `finish` if they need it. Returns whether it has.
  Expr defer(Expr row, Expr sums);
  /// Comes last, outside any branch.
  void finish();

private:
  void addShare(Expr row);
  void finishRow(Expr row);

  KernelBuilder &kernel;
  Epilogue &epilogue;
  Recompute &recompute;
  const Chunk &chunk;
  int count;
  /// Which of the block's rows is this thread's.
  Expr ownSlot;
  Expr isDeferred;

  // In shared memory: whether a row is deferred, each slot's row or -1, and each thread's part.
  Expr hasRows;
  Expr rows;
  Expr parts;
};

} // namespace gnn

#endif
