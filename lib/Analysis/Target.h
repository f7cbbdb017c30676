// What the compiler knows about the GPU that it compiles for.
#ifndef GNN_LIB_ANALYSIS_TARGET_H
#define GNN_LIB_ANALYSIS_TARGET_H

#include "mlir/IR/Operation.h"

namespace gnn {

/// A GPU's sizes and rates. They steer schedules, and never decide whether a kernel can run.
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

  // Bytes per microsecond: of gathered rows from DRAM and L2, of padding rows into a copy, and of
  // a dense product's rows.
  double dramRate;
  double l2Rate;
  double copyRate;
  double streamingRate;
};

struct Target {
  /// The target that `gnn.arch` names on `op` or around it.
  static Target of(mlir::Operation *op);

  llvm::StringRef arch;
  bool hasWgmma;
  /// The most shared memory that one block can have.
  int sharedBytes;
  GpuModel gpu;
};

} // namespace gnn

#endif
