#include "lib/Analysis/Target.h"

#include "dialects/GNN/GNNOps.h"

#include "llvm/ADT/StringSwitch.h"

using namespace mlir;

namespace gnn {

/// The only GPU that has been measured, so it stands in for the others.
constexpr GpuModel kH100{.sms = 132,
                         .gatherThreadsPerSm = 1536,
                         .l2Bytes = 50e6,
                         .l1FeatureBytes = 220e3,
                         .l2FeatureBytes = 44e6,
                         .l2SureBytes = 24e6,
                         .l2WarmBytes = 15e6,
                         .dramRate = 2.3e6,
                         .l2Rate = 11e6,
                         .copyRate = 1.35e6,
                         .streamingRate = 3e6};

Target Target::of(Operation *op) {
  StringRef arch = getArch(op);
  int sharedKibibytes = llvm::StringSwitch<int>(arch)
                            .Cases({"sm_90a", "sm_90", "sm_100", "sm_103"}, 227)
                            .Cases({"sm_80", "sm_87"}, 163)
                            .Default(99);
  return {.arch = arch,
          .hasWgmma = arch == "sm_90a",
          .sharedBytes = sharedKibibytes << 10,
          .gpu = kH100};
}

} // namespace gnn
