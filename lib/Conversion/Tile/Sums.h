// Float32 sums that stay right when they are long, relative to a peak, or not finite.
#ifndef GNN_LIB_CONVERSION_TILE_SUMS_H
#define GNN_LIB_CONVERSION_TILE_SUMS_H

#include "lib/Conversion/Tile/KernelBuilder.h"

namespace gnn {

/// Kahan's addition. `errors` carries what rounding has taken from each sum, so that its accuracy
/// doesn't depend on its length.
struct CompensatedSums {
  void add(Expr i, Expr value) const;
  void addAll(Elements values, int count) const;

  Array sums;
  Array errors = zeros("errors", sums.size);
};

/// What a reducer starts from. A softmax's first peak is finite, so that a score of minus infinity
/// weighs 0.
Expr identityOf(Reducer reducer);
/// Adds a value to `sums[i]`, or keeps the extreme of the two.
void accumulate(Reducer reducer, Expr sums, Expr i, Expr value);

/// e to a power. Its error grows with the power's size, from 22 bits at 0 to 17 at the most.
Expr exponential(Expr x);
/// An online softmax keeps its sums relative to its *peak*, the highest score so far. This adds
/// sums that are relative to `otherPeak` to those that are relative to `*peak`. The peak is that of
/// every `stride`-th sum from `first` on.
void mergeSoftmax(Expr peak, Array sums, Expr otherPeak, Elements otherSums, Expr first = 0,
                  int stride = 1);
/// A softmax's statistics, from its peak and its total weight. The correction makes up for the
/// rounding of the log-sum.
inline Expr logSumOf(Expr peak, Expr total) { return peak + emit<mlir::math::LogOp>(total); }
inline Expr correctionOf(Expr logSum, Expr peak, Expr total) {
  return emit<mlir::math::ExpOp>(logSum - peak) / total;
}

// On Tensor Cores, one NaN or infinity spoils sums that it doesn't belong to: a tile multiplies
// absent edges by 0, and an infinity's smaller terms are NaN. So a kernel tests its sums, and
// redoes those that aren't finite with ordinary arithmetic.

inline Expr isFinite(Expr value) { return emit<mlir::math::IsFiniteOp>(value); }
/// One test for them all.
inline Expr hasNonFinite(Array values) { return !isFinite(values.reduce(std::plus())); }
/// The loop that redoes `sums`. It stops once all of them are NaN, which no addend can change.
void redoSums(Array sums, Expr begin, Expr end, int step, function_ref<void(Expr)> add);
/// Adds `left(k) * right(k, i)` to each `sums[i]`, for every `k` below `depth`, `step` at a time.
void redoProducts(Array sums, int64_t depth, int step, Elements left,
                  function_ref<Expr(Expr k, Expr i)> right);

} // namespace gnn

#endif
