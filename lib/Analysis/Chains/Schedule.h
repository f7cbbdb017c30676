// Whether a chain pays, and how it runs.
#ifndef GNN_LIB_ANALYSIS_CHAINS_SCHEDULE_H
#define GNN_LIB_ANALYSIS_CHAINS_SCHEDULE_H

#include "dialects/GNN/GNNOps.h"

namespace gnn {

/// Null if these steps are quicker apart, unless `chains` is forced, or if no schedule fits the
/// GPU. They must include a product. `rows` is their number of rows, if that is known. A
/// typed product has no other kernel, so by itself it always gets one.
ChainAttr chooseChainSchedule(llvm::ArrayRef<mlir::Operation *> steps, std::optional<int64_t> rows);

/// Whether a backward pass should compute these ops of a chain again, rather than read their saved
/// results. It doesn't depend on the target, so that stages that are compiled apart agree.
bool paysToRecompute(llvm::ArrayRef<mlir::Operation *> ops);

} // namespace gnn

#endif
