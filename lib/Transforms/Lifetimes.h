// Shortens the time for which rows on edges are kept, since those are most of a model's memory.
#ifndef GNN_LIB_TRANSFORMS_LIFETIMES_H
#define GNN_LIB_TRANSFORMS_LIFETIMES_H

#include "lib/Analysis/Model.h"

namespace gnn {

/// Whether `kernel` would keep a wide row of each edge for a long time, if it ran beside `later`.
bool keepsRowsWaitingFor(mlir::Operation *kernel, mlir::Operation *later);

/// Computes a cheap product on edges again for the users that come long after the others.
mlir::LogicalResult repeatCheapProducts(mlir::func::FuncOp model);

/// Runs each weight's gradient as soon as it can. Its factors may then be freed or overwritten.
void hoistOuters(mlir::func::FuncOp model);

} // namespace gnn

#endif
