#ifndef GNN_LIB_CONVERSION_EDGES_GATHER_H
#define GNN_LIB_CONVERSION_EDGES_GATHER_H

#include "lib/Conversion/Edges/EdgeRound.h"

namespace gnn {

/// The skeleton of kernels over edges, on CUDA cores: a group of lanes for each piece of a row.
struct Gather {
  /// Adds any kernels that must run first.
  Gather(ProgramBuilder &program, EdgeOp op, GatherAttr schedule);

  int threads() const { return schedule.getWarps() * kWarpSize; }
  int groups() const { return threads() / place.lanes; }

  /// Adds the graph and the inputs to the kernel's parameters.
  void addParameters();
  /// Finds this thread's piece and its place in it.
  void takeItem();
  void launch(KernelBuilder &kernel) const {
    kernel.launch(kernel.program.count(plan, "items"), groups(), place.slabs());
  }

  EdgeOp op;
  GatherAttr schedule;
  FormulaShape formula;
  /// Each input as the kernel reads it, and the copies of some in the order of the plan's edges.
  SmallVector<Buffer> buffers;
  llvm::SmallDenseMap<size_t, Buffer> orderedInputs;
  /// Those that share one buffer, in their order there.
  SmallVector<unsigned> packedInputs;
  LanePlace place;
  EdgeLoop edges;
  Value plan;
  /// The item's row, or the complement of a row of partial sums. And twice the number of groups
  /// whose sums this one adds up, plus 1 if any groups in the block share a row.
  Expr target, team;
};

} // namespace gnn

#endif
