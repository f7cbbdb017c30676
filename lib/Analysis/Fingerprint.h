#ifndef GNN_LIB_ANALYSIS_FINGERPRINT_H
#define GNN_LIB_ANALYSIS_FINGERPRINT_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace gnn {

/// A hash of a model and its target. A host program records that of the model it was built from.
std::string fingerprintOf(mlir::func::FuncOp model);

} // namespace gnn

#endif
