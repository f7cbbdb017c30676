#ifndef GNN_LIB_TARGET_CUDA_RESERVEDNAMES_H
#define GNN_LIB_TARGET_CUDA_RESERVEDNAMES_H

#include "llvm/ADT/StringRef.h"

namespace gnn::cuda {

// Both take a lower-case identifier that starts with a letter.

/// Whether the name is a keyword, a macro, or something that printed kernels refer to.
bool isReservedInKernels(llvm::StringRef name);

/// Whether the name is one of those, or is declared by the headers that nvcc always includes.
bool isReservedAtFileScope(llvm::StringRef name);

} // namespace gnn::cuda

#endif
