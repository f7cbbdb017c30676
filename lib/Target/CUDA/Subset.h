#ifndef GNN_LIB_TARGET_CUDA_SUBSET_H
#define GNN_LIB_TARGET_CUDA_SUBSET_H

#include "dialects/Kernel/KernelOps.h"

namespace gnn::cuda {

/// Reports the first op or type in the kernel that has no CUDA form.
mlir::LogicalResult verifySubset(kernel::FuncOp kernel);

/// The CUDA function that computes a float op from its operands, or "" if there is none.
llvm::StringRef floatFunction(mlir::Operation *op);

/// A primitive's attributes, in the order of their names.
llvm::SmallVector<mlir::Attribute> templateArguments(mlir::Operation *primitive);

/// Whether the op is printed inside its users, and not on a line of its own.
bool isInlined(mlir::Operation *op);

/// Whether the op's expression spells out each operand twice.
bool repeatsOperands(mlir::Operation *op);

} // namespace gnn::cuda

#endif
