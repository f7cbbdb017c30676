// Look-ups in a table, and the table's gradient.
#ifndef GNN_LIB_CONVERSION_ROWS_TABLES_H
#define GNN_LIB_CONVERSION_ROWS_TABLES_H

#include "lib/Conversion/Tile/Matrix.h"

namespace gnn {

/// The look-up that gives `tensor`, if its rows aren't stored. The tensor's buffer is then the
/// table, with one more row, of NaN.
LookupOp findLookupInPlace(Value tensor);
/// The row of that buffer for an index.
Expr tableRowOf(LookupOp op, Expr index);

void lowerLookup(ProgramBuilder &program, LookupOp op);
void lowerSumBy(ProgramBuilder &program, SumByOp op);

} // namespace gnn

#endif
