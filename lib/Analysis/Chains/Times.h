// Estimates of the time for one row of a chain's steps, in microseconds of the whole GPU.
#ifndef GNN_LIB_ANALYSIS_CHAINS_TIMES_H
#define GNN_LIB_ANALYSIS_CHAINS_TIMES_H

#include "lib/Analysis/Chains/Plan.h"
#include "lib/Analysis/Target.h"

namespace gnn {

/// In the kernels that the steps have outside a chain.
double estimateApart(llvm::ArrayRef<mlir::Operation *> steps, const Target &target);

/// `rows` is the number of rows, if that is known.
double estimateChain(const ChainPlan &plan, const Target &target, std::optional<int64_t> rows);

/// Whether a backward pass should compute these ops of a chain again, rather than read their saved
/// results. It doesn't depend on the target, so that stages that are compiled apart agree.
bool paysToRecompute(llvm::ArrayRef<mlir::Operation *> ops);

} // namespace gnn

#endif
