#ifndef GNN_LIB_TARGET_CUDA_TEMPORARIES_H
#define GNN_LIB_TARGET_CUDA_TEMPORARIES_H

#include "dialects/Kernel/KernelOps.h"

namespace gnn::cuda {

/// The values that need a `let`, because they can't or shouldn't be printed inside their users.
/// Users come before the values they use. No `scf` op may carry a value.
llvm::SmallVector<mlir::Value> findTemporaries(kernel::FuncOp kernel);

/// Gives each of those values a `let`.
void nameTemporaries(kernel::FuncOp kernel);

} // namespace gnn::cuda

#endif
