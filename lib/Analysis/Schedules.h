// The schedules that suit a workload and obey its forced techniques.
#ifndef GNN_LIB_ANALYSIS_SCHEDULES_H
#define GNN_LIB_ANALYSIS_SCHEDULES_H

#include "lib/Analysis/Workload.h"

#include <cmath>

namespace gnn {

/// The most edges that are added one after another, without compensation.
inline constexpr int kLongestPlainSum = 1024;

/// The first is the best guess, and the others are for autotuning.
llvm::SmallVector<GatherAttr> listGathers(const Workload &work);

/// The positions of the inputs that a gather's `pack` interleaves, if there are several.
llvm::SmallVector<unsigned> findPackable(EdgeOp op, const FormulaShape &formula);

/// Why an op can't have a `#gnn.lockstep` schedule. Empty if it can.
llvm::StringRef getLockstepObstacle(EdgeOp op);
/// One for each width of slab.
llvm::SmallVector<LockstepAttr> listLocksteps(const Workload &work);
/// How many times each slab fills the GPU with rows, and so passes through the sources.
double countWaves(const Workload &work, LockstepAttr schedule);

/// One for each shape of tile that may be best. The aggregation must be a product.
llvm::SmallVector<TilingAttr> listTilings(const Workload &work);

/// The same tiles with smaller and larger tasks, for autotuning.
llvm::SmallVector<TilingAttr> varyTasks(TilingAttr tiling);

/// The bf16 terms that the op's f32 values are split into for Tensor Cores.
inline int floatTermsOf(mlir::Operation *op) {
  return getForced(op, Technique::Tf32).value_or(false) ? 2 : 3;
}

/// The power of two nearest to `value`, by ratio, within bounds that are powers of two.
inline int powerOfTwoNear(double value, int least, int most) {
  return 1 << std::lround(std::log2(std::clamp<double>(value, least, most)));
}

/// The least power of two that holds `value`, within bounds that are powers of two.
inline int powerOfTwoFor(int64_t value, int least, int most) {
  return static_cast<int>(llvm::PowerOf2Ceil(std::clamp<int64_t>(value, least, most)));
}

} // namespace gnn

#endif
