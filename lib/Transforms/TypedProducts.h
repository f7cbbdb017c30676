#ifndef GNN_LIB_TRANSFORMS_TYPEDPRODUCTS_H
#define GNN_LIB_TRANSFORMS_TYPEDPRODUCTS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace gnn {

/// Moves each typed product from its graph's edges to the pairs of a node and a type, where that
/// saves work. Says whether it has moved any, and leaves what it replaces to be erased. `wrt` has
/// the inputs that will get gradients.
bool moveTypedProducts(mlir::func::FuncOp model, mlir::ValueRange wrt);

/// Whether the chain that ends with `last` should reduce its rows for each pair of a destination of
/// `graph` and a type, rather than store them.
bool paysToReduceInChain(mlir::Operation *last, mlir::Value graph);

} // namespace gnn

#endif
