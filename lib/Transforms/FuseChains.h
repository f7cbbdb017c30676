// Finds chains: products and maps on the same rows, with the sums and aggregations that end them.
#ifndef GNN_LIB_TRANSFORMS_FUSECHAINS_H
#define GNN_LIB_TRANSFORMS_FUSECHAINS_H

#include "lib/Analysis/Model.h"

namespace gnn {

enum class ChainRows : uint8_t { Edges, Nodes };

/// Puts each chain that pays in a `gnn.fusion`, with its schedule.
mlir::LogicalResult fuseChains(mlir::func::FuncOp model, ChainRows rows);

/// The ops whose results a backward pass should compute again.
struct RecomputedOps {
  /// Those inside chains on edges, look-ups, and slices of parameters.
  llvm::SmallVector<mlir::Operation *> always;
  /// The maps inside chains whose products cost too much for that.
  llvm::SmallVector<mlir::Operation *> ifOperandsAreSaved;
};
RecomputedOps findRecomputedOps(mlir::func::FuncOp model, const RowExtents &extents);

} // namespace gnn

#endif
