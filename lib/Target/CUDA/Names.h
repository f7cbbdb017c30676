#ifndef GNN_LIB_TARGET_CUDA_NAMES_H
#define GNN_LIB_TARGET_CUDA_NAMES_H

#include "dialects/Kernel/KernelOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace gnn::cuda {

/// The name that the IR gives a parameter, loop counter, `let`, `local` or `shared`; otherwise "".
llvm::StringRef nameOf(mlir::Value value);
void setName(mlir::Value value, llvm::StringRef name);

/// New names for the values whose own are missing, illegal in CUDA or already in scope.
llvm::SmallVector<std::pair<mlir::Value, std::string>> findValueRenames(kernel::FuncOp kernel);

/// New symbols for the kernels whose own are illegal in CUDA or taken by its libraries.
llvm::SmallVector<std::pair<kernel::FuncOp, std::string>> findKernelRenames(mlir::ModuleOp module);

} // namespace gnn::cuda

#endif
