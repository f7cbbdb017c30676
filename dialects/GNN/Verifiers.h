#ifndef GNN_DIALECTS_GNN_VERIFIERS_H
#define GNN_DIALECTS_GNN_VERIFIERS_H

#include "dialects/GNN/GNNOps.h"

namespace gnn {

/// Checks that a weight fits the features, and gives rows as wide as the result's.
mlir::LogicalResult verifyWeight(mlir::Operation *op, mlir::Value features, mlir::Value weight,
                                 mlir::Value result, bool isTransposed = false);

/// Checks `result = features * transpose(weight)`, where all three have one element type.
mlir::LogicalResult verifyProduct(mlir::Operation *op, mlir::Value features, mlir::Value weight,
                                  mlir::Value result, bool isTransposed = false);

/// Checks the region of a `gnn.map`, `gnn.aggregate` or `gnn.edge_map`, and its tensors' widths.
mlir::LogicalResult verifyFormula(mlir::Operation *op);

/// Checks the schedule of a sum or mean that tiles can compute.
mlir::LogicalResult verifyProductRoles(AggregateOp op, RolesAttr roles);

} // namespace gnn

#endif
