#ifndef GNN_RUNTIME_CUDA_GPU_H
#define GNN_RUNTIME_CUDA_GPU_H

#include "runtime/Execution/Backend.h"
#include "runtime/Graph/Graph.h"

#include <memory>
#include <string>

namespace gnn::runtime {

struct GpuInfo {
  std::string name;
  /// The best target for it: "sm_90a" on compute capability 9.0, otherwise "sm_80" and the like.
  std::string arch;
  int64_t sms = 0;
  int64_t l2Bytes = 0;
  int64_t sharedBytesPerSm = 0;
};

/// Throws an Error of kind Unavailable if there is no such GPU, or it is older than sm_75.
GpuInfo describeGpu(int device);

/// Compiles the executable's CUDA for the place's GPU and loads it. Rejects an executable whose
/// architecture that GPU can't run. Threads may share the backend, and so may programs: it looks
/// each kernel up once. For quick graphs, products of nearly the same size share an algorithm too.
std::unique_ptr<Backend> createGpuBackend(const Executable &executable, const Place &place,
                                          Effort effort = Effort::Full);

} // namespace gnn::runtime

#endif
