#ifndef GNN_DIALECTS_GNN_VERIFIERS_H
#define GNN_DIALECTS_GNN_VERIFIERS_H

#include "dialects/GNN/GNNOps.h"

namespace gnn {

/// Checks `result = features * transpose(weight)`.
mlir::LogicalResult verifyProduct(mlir::Operation *op, mlir::Value features, mlir::Value weight,
                                  mlir::Value result);

} // namespace gnn

#endif
