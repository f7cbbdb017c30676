// What the compiler knows about the GPU that it compiles for.
#ifndef GNN_LIB_ANALYSIS_TARGET_H
#define GNN_LIB_ANALYSIS_TARGET_H

#include "mlir/IR/Operation.h"

namespace gnn {

/// A GPU's sizes. They steer schedules, and never decide whether a kernel can run.
struct GpuModel {
  int sms;
  /// The threads of a gather that an SM holds at once.
  int gatherThreadsPerSm;
  double l2Bytes;

  // The bytes of features that L1 and L2 hold in effect.
  double l1FeatureBytes;
  double l2FeatureBytes;
  /// Those that surely stay in L2, each half of which keeps its own copy of a shared line.
  double l2SureBytes;
  /// The footprint that stays in L2 from one kernel to the next.
  double l2WarmBytes;
};

/// How fast the GPU does each kind of work. Only an H100 has been measured. Its figures serve other
/// GPUs too, since a choice between schedules depends only on their ratios.
struct Costs {
#define GNN_COST(name, value) double name = value;
#include "lib/Analysis/Costs.def"
};

struct Target {
  /// The target that `gnn.arch` and `gnn.gpu` describe, on `op` or around it.
  static Target of(mlir::Operation *op);

  llvm::StringRef arch;
  bool hasWgmma;
  /// Whether six products of bf16 terms are quicker than one of f32 on CUDA cores.
  bool splitsFloats;
  /// The most shared memory that one block can have.
  int sharedBytes;
  GpuModel gpu;
  Costs costs = {};
};

} // namespace gnn

#endif
