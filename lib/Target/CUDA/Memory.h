#ifndef GNN_LIB_TARGET_CUDA_MEMORY_H
#define GNN_LIB_TARGET_CUDA_MEMORY_H

#include "dialects/Kernel/KernelOps.h"

namespace gnn::cuda {

/// The parameter, `local` or `shared` that a pointer points into; null if that varies.
mlir::Value allocationOf(mlir::Value pointer);

/// Whether the pointer is a `local` with no size that is only loaded and stored, at index 0.
bool isVariable(mlir::Value pointer);

/// Whether anything may write through the pointer, or through one derived from it.
bool isWrittenThrough(mlir::Value pointer);

/// Whether the load is sure to give the same value if it is evaluated by `use`, which it dominates.
bool readsTheSameAt(kernel::LoadOp load, mlir::OpOperand &use);

/// Whether the load and the store are sure to name the same element.
bool isSameElement(kernel::LoadOp load, kernel::StoreOp store);

/// Whether a loop evaluates this operand of its own in every iteration.
bool isEvaluatedRepeatedly(mlir::OpOperand &use);

struct SharedLayout {
  llvm::SmallVector<std::pair<kernel::SharedOp, uint32_t>> offsets;
  uint32_t bytes = 0;
};

/// Places the kernel's shared arrays. Reports an error if they can't be addressed.
mlir::FailureOr<SharedLayout> layOutSharedMemory(kernel::FuncOp kernel);

} // namespace gnn::cuda

#endif
