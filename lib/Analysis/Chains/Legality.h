// Which ops the chain kernel can run. docs/internals/chains.md explains that kernel.
#ifndef GNN_LIB_ANALYSIS_CHAINS_LEGALITY_H
#define GNN_LIB_ANALYSIS_CHAINS_LEGALITY_H

#include "dialects/GNN/Fusion.h"

namespace gnn {

/// A tensor that an op reads, and which of its rows. `Edge` is the op's own row, on nodes too.
using RowInput = std::pair<mlir::Value, Endpoint>;

/// Its tensor operands. A weight is a `Parameter`. For a formula, they are in its arguments' order.
llvm::SmallVector<RowInput> getRowInputs(mlir::Operation *op);

/// The graph whose edges `op` works through, or null.
mlir::Value getOwnGraph(mlir::Operation *op);

/// A tensor that has the rows which `op` works through.
mlir::Value getOwnRows(mlir::Operation *op);

/// Whether `op` only slices, joins or casts parameters, which a chain does as it reads them.
bool rearrangesParameters(mlir::Operation *op);
/// A chain's members without those.
llvm::SmallVector<mlir::Operation *> findSteps(llvm::ArrayRef<mlir::Operation *> members);

/// The element type of the first product among these ops, which must have one.
mlir::Type getProductType(llvm::ArrayRef<mlir::Operation *> steps);

/// Why no chain can have `op` as a step on its rows; empty if one can.
llvm::StringRef getStepObstacle(mlir::Operation *op);

/// Why these steps can't be one chain; empty if they can.
llvm::StringRef getChainObstacle(llvm::ArrayRef<mlir::Operation *> steps);

/// Whether its formula would change if the same edges ended at other nodes.
bool needsDestination(EdgeOp op);

/// Such a product has a chain to itself, and buffers of its own for its operand and its result. A
/// second kernel needs those to mend the rows that have an infinity or a NaN.
bool isBlockDiagonal(mlir::Operation *op);

} // namespace gnn

#endif
