#ifndef GNN_LIB_TARGET_CUDA_PRINTER_H
#define GNN_LIB_TARGET_CUDA_PRINTER_H

#include "mlir/IR/BuiltinOps.h"

namespace gnn {

/// Prints the device header and then the module's kernels, as one standalone CUDA file.
/// The kernels must have been through --gnn-prepare-for-emission.
mlir::LogicalResult printCuda(mlir::ModuleOp module, llvm::raw_ostream &out);

} // namespace gnn

#endif
