#ifndef GNN_LIB_CONVERSION_EPILOGUE_H
#define GNN_LIB_CONVERSION_EPILOGUE_H

#include "lib/Conversion/FusedOps.h"
#include "lib/Conversion/Recompute.h"

namespace gnn {

/// What becomes of the sums for one of an aggregation's results, whichever kernel made them.
struct Reduction {
  /// `op` is a `gnn.aggregate` of `graph`, and `plan` its schedule's plan.
  template <typename Op>
  Reduction(ProgramBuilder &program, Op op, mlir::Value graph, mlir::Value plan, unsigned index = 0)
      : reducer(op.getReducer()), graph(graph), rowScale(op.getRowScale()),
        result(op->getResult(index)), plan(plan), partials(allocate(program, widthOf(result))) {
    if (reducer != Reducer::Softmax)
      return;
    statistics = op->getResult(1);
    partialStatistics = allocate(program, 2 * widthOf(statistics));
  }

  Reducer reducer;
  mlir::Value graph;
  mlir::Value rowScale;
  mlir::Value result;
  mlir::Value plan;
  /// The sums of rows that several blocks share.
  mlir::Value partials;
  /// A softmax's second result, and the peak and total for each head of each row of partial sums.
  mlir::Value statistics;
  mlir::Value partialStatistics;
  /// Set if the sums come from tiles, and so may be wrongly non-finite.
  mlir::Operation *tiled = nullptr;

private:
  mlir::Value allocate(ProgramBuilder &program, int64_t width) const {
    return program.allocate(program.count(plan, "partials"), width,
                            program.getBuilder().getF32Type());
  }
};

/// What a reducer starts from. A softmax's first peak is finite, so that a score of minus infinity
/// weighs 0.
Expr identityOf(KernelBuilder &kernel, Reducer reducer);
/// Adds a value to `sums[i]`, or keeps the extreme of the two.
void accumulate(Reducer reducer, Expr sums, Expr i, Expr value);

/// A row's divisor and scale; either may be unset. Loading them early hides their latency.
struct RowFactors {
  Expr divisor;
  Expr scale;
};

/// Turns a row's sums into its results.
class Epilogue {
public:
  /// Adds the parameters that it needs to the kernel.
  Epilogue(KernelBuilder &kernel, const Reduction &reduction);

  RowFactors loadFactors(Expr row);
  /// Divides and scales `count` sums, and hands them to the fused ops, which store the results.
  void finish(Expr row, const RowFactors &factors, Expr feature, Expr sums, int count);
  /// As `finish`, for sums that are right even if they aren't finite.
  void finishExact(Expr row, const RowFactors &factors, Expr feature, Expr sums, int count);
  /// As `finish`, but a negative `target` is the complement of a row of partial sums.
  void finishOrDefer(Expr target, const RowFactors &factors, Expr feature, Expr sums, int count);
  /// Stores a softmax's other results, or for a negative `target` what the join needs.
  void finishStatistics(Expr target, Expr head, Expr peak, Expr total);

  const Matrix &getPartials() const { return partials; }
  const Matrix &getPartialStatistics() const { return partialStatistics; }
  FusedOps &getFusedOps() { return fused; }
  /// Null unless the sums come from tiles.
  Recompute *getRecompute() { return recompute ? &*recompute : nullptr; }

private:
  KernelBuilder &kernel;
  FusedOps fused;
  Expr offsets;
  Expr rowScales;
  Matrix partials;
  Matrix partialStatistics;
  /// A softmax's second and third results. Each is unset if nothing reads it.
  Matrix statistics;
  Matrix corrections;
  std::optional<Recompute> recompute;
};

/// Adds the kernel that finishes the rows that several blocks share.
void joinPartials(ProgramBuilder &program, const Reduction &reduction);

} // namespace gnn

#endif
