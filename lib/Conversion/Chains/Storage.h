// Where a chain's rows are in memory. A `gnn.concat` next to chains needs no kernel, since they can
// read its pieces where those are, or write straight into its result.
#ifndef GNN_LIB_CONVERSION_CHAINS_STORAGE_H
#define GNN_LIB_CONVERSION_CHAINS_STORAGE_H

#include "lib/Conversion/Tile/Run.h"

namespace gnn {

bool isDoneByChains(ConcatOp op);

/// The columns of stored tensors that, side by side, hold the rows of `tensor`.
SmallVector<Piece> findStorage(Value tensor);

/// Calls `body` on the piece that has `column`, with that column's place in the piece's tensor. It
/// does nothing in a piece of zeros, or past the last piece. `column` is below `end`.
void inPieceAt(llvm::ArrayRef<Piece> pieces, Expr column, int64_t end,
               function_ref<void(Value tensor, Expr column)> body);

/// Calls `access` with the matrix that has this run of `tensor`, and the run's place in that.
void accessRun(StringRef name, Value tensor, const RunPlace &place,
               function_ref<void(const Matrix &, const RunPlace &)> access);

} // namespace gnn

#endif
