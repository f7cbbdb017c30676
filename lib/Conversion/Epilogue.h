#ifndef GNN_LIB_CONVERSION_EPILOGUE_H
#define GNN_LIB_CONVERSION_EPILOGUE_H

#include "lib/Conversion/Recompute.h"

namespace gnn {

/// What becomes of an aggregation's sums, whichever kernel made them.
struct Reduction {
  /// `op` is a `gnn.aggregate` or a `gnn.pipeline` of `graph`, and `plan` its schedule's plan.
  template <typename Op>
  Reduction(ProgramBuilder &program, Op op, mlir::Value graph, mlir::Value plan)
      : reducer(op.getReducer()), graph(graph), rowScale(op.getRowScale()), result(op.getResult()),
        plan(plan), partials(program.allocate(program.count(plan, "partials"), widthOf(result),
                                              program.getBuilder().getF32Type())) {}

  Reducer reducer;
  mlir::Value graph;
  mlir::Value rowScale;
  mlir::Value result;
  mlir::Value plan;
  /// The sums of rows that several blocks share.
  mlir::Value partials;
  /// Set if the sums come from tiles, and so may be wrongly non-finite.
  PipelineOp tiled;
};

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
  /// Divides, scales, narrows and stores `count` sums.
  void finish(Expr row, const RowFactors &factors, Expr feature, Expr sums, int count);
  /// As `finish`, but a negative `target` is the complement of a row of partial sums.
  void finishOrDefer(Expr target, const RowFactors &factors, Expr feature, Expr sums, int count);

  const Matrix &getPartials() const { return partials; }

private:
  KernelBuilder &kernel;
  Expr offsets;
  Expr rowScales;
  Matrix partials;
  Matrix out;
  std::optional<Recompute> recompute;
};

/// Adds the kernel that finishes the rows that several blocks share.
void joinPartials(ProgramBuilder &program, const Reduction &reduction);

} // namespace gnn

#endif
