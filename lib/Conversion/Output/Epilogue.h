#ifndef GNN_LIB_CONVERSION_OUTPUT_EPILOGUE_H
#define GNN_LIB_CONVERSION_OUTPUT_EPILOGUE_H

#include "lib/Conversion/Output/FusedOps.h"
#include "lib/Conversion/Output/Redo.h"

namespace gnn {

/// What becomes of the sums for one of an aggregation's results, whichever kernel made them.
struct Reduction {
  /// `plan` is that of the op's schedule.
  Reduction(ProgramBuilder &program, AggregateOp op, Value plan, unsigned index = 0,
            Buffer sharedStatistics = {})
      : op(op), reducer(op.getReducerOf(index)), graph(op.getGraph()), plan(plan),
        result(op->getResult(index)),
        partials(program.allocate(program.count(plan, "partials"), widthOf(result))),
        partialStatistics(sharedStatistics) {
    if (reducer == Reducer::Softmax && index == 0)
      partialStatistics = program.allocate(program.count(plan, "partials"), 2 * heads());
  }

  int64_t heads() const { return reducer == Reducer::Softmax ? widthOf(op->getResult(1)) : 1; }
  bool isTiled() const { return isa<TilesType>(graph.getType()); }

  AggregateOp op;
  Reducer reducer;
  Value graph, plan, result;
  /// The sums of rows that several blocks share. For a softmax, also each head's peak and total.
  Buffer partials, partialStatistics;
};

/// One for each of the op's messages.
SmallVector<Reduction, 1> listReductions(ProgramBuilder &program, AggregateOp op, Value plan);

/// A row's divisor and scale; either may be unset. Loading them early hides their latency.
struct RowFactors {
  Expr divisor, scale;
};

/// Turns a row's sums into its results. A negative `target` is the complement of a row of partial
/// sums, which the join kernel finishes later.
struct Epilogue {
  /// Adds the parameters that it needs to the kernel.
  explicit Epilogue(const Reduction &reduction);

  RowFactors loadFactors(Expr row) const;
  /// Divides and scales sums, and hands them to the fused ops, which store the results. Sums from
  /// tiles are redone if they aren't finite, unless they `areExact`.
  void finish(Expr row, const RowFactors &factors, Expr feature, Array sums, bool areExact = false);
  void finishOrDefer(Expr target, const RowFactors &factors, Expr feature, Array sums);
  /// Stores a softmax's other results, for a run of heads.
  void finishStatistics(Expr target, Expr head, Array peaks, Array totals) const;
  void finishStatistics(Expr target, Expr head, Expr peak, Expr total) const {
    finishStatistics(target, head, floats("peak", 1).setAll(peak),
                     floats("total", 1).setAll(total));
  }

  FusedOps fused;
  std::optional<Redo> redo;
  Expr offsets, rowScales;
  Matrix partials, partialStatistics;
  /// A softmax's second and third results. Each is unset if nothing reads it.
  Matrix statistics, corrections;
};

/// Adds the kernel that finishes the rows that several blocks share.
void joinPartials(ProgramBuilder &program, llvm::ArrayRef<Reduction> reductions);

} // namespace gnn

#endif
