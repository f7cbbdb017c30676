// Finds chains: products and maps on the same rows, with the sums and aggregations that end them.
#ifndef GNN_LIB_TRANSFORMS_FUSECHAINS_H
#define GNN_LIB_TRANSFORMS_FUSECHAINS_H

#include "lib/Analysis/Chains/Schedule.h"
#include "lib/Analysis/Model.h"

namespace gnn {

/// The ops that could be one chain each, whether or not that pays. It changes no IR.
llvm::SmallVector<llvm::SmallVector<mlir::Operation *>>
findChainGroups(mlir::func::FuncOp model, const RowExtents &extents, ChainRows rows);

/// Puts each chain that pays in a `gnn.fusion`, with its schedule.
mlir::LogicalResult fuseChains(mlir::func::FuncOp model, ChainRows rows);

/// Puts adjacent ops in a chain, with its own copy of each op that slices or casts a parameter.
FusionOp fuseChain(llvm::ArrayRef<mlir::Operation *> ops, ChainAttr schedule);

/// Where that is quicker, gives a chain the weights' gradients and the maps that read its rows, and
/// has it compute again what another chain stores only for it. `rows` is their number, if that is
/// known.
void growChain(FusionOp chain, std::optional<int64_t> rows);

} // namespace gnn

#endif
