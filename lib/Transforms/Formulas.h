#ifndef GNN_LIB_TRANSFORMS_FORMULAS_H
#define GNN_LIB_TRANSFORMS_FORMULAS_H

#include "dialects/GNN/GNNOps.h"

namespace gnn {

/// Computes one element from one element of each input.
using Formula = llvm::function_ref<mlir::Value(mlir::ImplicitLocOpBuilder &, mlir::ValueRange)>;

/// Gives a new `gnn.map` or `gnn.aggregate` its region.
void buildFormula(mlir::Operation *op, size_t inputCount, Formula formula);

MapOp createMap(mlir::ImplicitLocOpBuilder &builder, mlir::Type result, mlir::ValueRange inputs,
                Formula formula);

} // namespace gnn

#endif
