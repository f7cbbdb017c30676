#ifndef GNN_LIB_TARGET_EXECUTABLE_SERIALIZER_H
#define GNN_LIB_TARGET_EXECUTABLE_SERIALIZER_H

#include "runtime/Execution/Executable.h"

#include "mlir/IR/BuiltinOps.h"

namespace gnn {

/// The executable of a module that has been through --gnn-pipeline.
mlir::FailureOr<runtime::Executable> buildExecutable(mlir::ModuleOp module);

} // namespace gnn

#endif
