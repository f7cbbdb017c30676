#ifndef GNN_LIB_TARGET_CUDA_CARRIEDVALUES_H
#define GNN_LIB_TARGET_CUDA_CARRIEDVALUES_H

#include "dialects/Kernel/KernelOps.h"

namespace gnn::cuda {

/// Turns each value that an `scf` op carries into a variable. The loads and stores keep the order
/// of the values they replace, so a swap gets its temporary when loads are named. It leaves dead
/// ops.
void lowerCarriedValues(kernel::FuncOp kernel);

} // namespace gnn::cuda

#endif
