#ifndef GNN_LIB_TRANSFORMS_ORDERPRODUCTS_H
#define GNN_LIB_TRANSFORMS_ORDERPRODUCTS_H

#include "lib/Transforms/Fuse.h"

namespace gnn {

// A product commutes with a sum or mean of source features, to which a map may add a multiple of
// each node's own. A move keeps the aggregation's op, and replaces `combine` by the op it returns.
// It returns null, and changes nothing, if there is no such aggregation, another op needs a value
// in between, or how one of the ops runs is decided.

CombineOp moveBeforeAggregation(CombineOp combine);
CombineOp moveAfterAggregation(CombineOp combine);

/// What `--gnn-order-products` does. `purpose` is for the fusion that follows a move, and `wrt`
/// has the inputs that will get gradients.
mlir::LogicalResult orderProducts(mlir::func::FuncOp model, FuseFor purpose = FuseFor::Running,
                                  mlir::ValueRange wrt = {});

} // namespace gnn

#endif
