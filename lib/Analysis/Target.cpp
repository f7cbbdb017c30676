#include "lib/Analysis/Target.h"

#include "dialects/GNN/GNNOps.h"
#include "dialects/GNN/GpuSizes.h"

using namespace mlir;

namespace gnn {
namespace {

/// It stands in for a GPU that isn't described.
constexpr GpuSizes kH100{.sms = 132, .l2Bytes = 50 << 20, .sharedBytesPerSm = 228 << 10};

/// A dense product is split into as many as 16 parts, each of which is given its own SMs.
constexpr int64_t kFewestSms = 16;

/// The caches' effective sizes were measured on an H100, and are scaled to this GPU's. L1 and
/// shared memory are one array, so they grow together.
GpuModel modelOf(const GpuSizes &sizes) {
  double l1Scale = static_cast<double>(sizes.sharedBytesPerSm) / kH100.sharedBytesPerSm;
  double l2Scale = static_cast<double>(sizes.l2Bytes) / kH100.l2Bytes;
  return {.sms = static_cast<int>(std::max(sizes.sms, kFewestSms)),
          .gatherThreadsPerSm = 1536,
          .l2Bytes = 50e6 * l2Scale,
          .l1FeatureBytes = 220e3 * l1Scale,
          .l2FeatureBytes = 44e6 * l2Scale,
          .l2SureBytes = 24e6 * l2Scale,
          .l2WarmBytes = 15e6 * l2Scale};
}

/// From the table of compute capabilities in NVIDIA's CUDA programming guide.
int sharedKibibytesOf(StringRef arch) {
  if (llvm::is_contained({"sm_90a", "sm_90", "sm_100", "sm_103", "sm_110"}, arch))
    return 227;
  return arch == "sm_80" || arch == "sm_87" ? 163 : 99;
}

} // namespace

Target Target::of(Operation *op) {
  StringRef arch = getArch(op);
  int sharedKibibytes = hasTensorCores(op) ? sharedKibibytesOf(arch) : 64;
  return {.arch = arch,
          .hasWgmma = arch == "sm_90a",
          .splitsFloats = sharedKibibytes > 99, // Data centre GPUs have more of both.
          .sharedBytes = sharedKibibytes << 10,
          .gpu = modelOf(GpuSizes::of(op).value_or(kH100))};
}

} // namespace gnn
