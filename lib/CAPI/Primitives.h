#ifndef GNN_LIB_CAPI_PRIMITIVES_H
#define GNN_LIB_CAPI_PRIMITIVES_H

#include "mlir/IR/BuiltinOps.h"

#include <string>

namespace gnn {

/// Decomposes the module's model in place, and returns its ops as gnncListPrimitives gives them.
mlir::FailureOr<std::string> listPrimitives(mlir::ModuleOp module);

} // namespace gnn

#endif
