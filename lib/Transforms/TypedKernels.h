#ifndef GNN_LIB_TRANSFORMS_TYPEDKERNELS_H
#define GNN_LIB_TRANSFORMS_TYPEDKERNELS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace gnn {

/// Has typed products gather their own operands, and splits an aggregation of their results so that
/// their chain can do most of it.
void prepareTypedKernels(mlir::func::FuncOp model);

} // namespace gnn

#endif
