#ifndef GNN_DIALECTS_GNN_VERIFIERS_H
#define GNN_DIALECTS_GNN_VERIFIERS_H

#include "dialects/GNN/GNNOps.h"

namespace gnn {

/// Checks `result = features * transpose(weight)`.
mlir::LogicalResult verifyProduct(mlir::Operation *op, mlir::Value features, mlir::Value weight,
                                  mlir::Value result, bool isTransposed = false);

/// Checks the region of a `gnn.map`, `gnn.aggregate` or `gnn.edge_map`, and its tensors' widths.
mlir::LogicalResult verifyFormula(mlir::Operation *op);

/// Checks the schedule of a sum or mean that tiles can compute.
mlir::LogicalResult verifyProductRoles(AggregateOp op, RolesAttr roles);

} // namespace gnn

#endif
