#ifndef GNN_LIB_CONVERSION_GATHER_H
#define GNN_LIB_CONVERSION_GATHER_H

#include "lib/Conversion/EdgeLoop.h"

namespace gnn {

/// What the kernels of edge ops on CUDA cores share: a group of lanes for each piece of a row.
class Gather {
public:
  /// Adds any kernels that must run first.
  Gather(ProgramBuilder &program, EdgeOp op, GatherAttr schedule);

  int threads() const { return schedule.getWarps() * kWarpSize; }
  int groups() const { return threads() / shape.lanes; }
  int64_t slabs() const { return shape.slabs(formula.headWidth()); }

  /// Adds the graph and the inputs to the kernel's parameters.
  void describeMessage(KernelBuilder &kernel);
  /// Finds this thread's piece and its place in it.
  void takeItem(KernelBuilder &kernel);
  void launch(KernelBuilder &kernel);

  LaneFormula formulaOn(KernelBuilder &kernel, EdgeLoop &edges, Expr edge) const {
    return {kernel, formula, shape, run, edges.operandsOf(edge)};
  }

  EdgeOp op;
  GatherAttr schedule;
  FormulaShape formula;
  GroupShape shape{};
  mlir::Value plan;
  Message message;
  EdgeRun run;
  Expr thread;
  /// The item's fields: see docs/internals/plans.md.
  Expr target;
  Expr team;

private:
  /// Each input as the kernel reads it: a buffer and its width.
  llvm::SmallVector<std::pair<mlir::Value, int64_t>> buffers;
};

} // namespace gnn

#endif
