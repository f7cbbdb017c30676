// Whether a chain pays, and how it runs.
#ifndef GNN_LIB_ANALYSIS_CHAINS_SCHEDULE_H
#define GNN_LIB_ANALYSIS_CHAINS_SCHEDULE_H

#include "dialects/GNN/GNNOps.h"

namespace gnn {

enum class ChainRows : uint8_t { Edges, Nodes };

struct Chain {
  llvm::SmallVector<mlir::Operation *> steps;
  ChainAttr schedule;
};

/// The runs of these steps that are quicker as chains than apart, or all of them if `chains` is
/// forced and a schedule fits the GPU. They must include a product. `rows` is their number of rows,
/// if that is known. A typed product has no other kernel, so it always gets one.
llvm::SmallVector<Chain> chooseChains(llvm::ArrayRef<mlir::Operation *> steps, ChainRows kind,
                                      std::optional<int64_t> rows);

/// Null unless the steps can be one chain, which takes no more than this `time` for a row.
ChainAttr scheduleIfQuicker(llvm::ArrayRef<mlir::Operation *> steps, double time,
                            std::optional<int64_t> rows);

} // namespace gnn

#endif
