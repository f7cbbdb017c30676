// The linker sends this program's calls to dlopen, and some to the CUDA runtime, here.
#ifndef GNN_TEST_FAULTS_FAKEMACHINE_H
#define GNN_TEST_FAULTS_FAKEMACHINE_H

#include <cuda_runtime_api.h>

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace gnn::runtime {

/// It answers queries, allocates and loads kernels, but runs none.
struct FakeGpu {
  std::string name = "Fake A100";
  int capability = 80;
  size_t freeBytes = 1 << 20;
  /// What cudaGetLastError would give.
  cudaError_t lastError = cudaSuccess;
  std::map<void *, size_t> allocations;
  int loadedLibraries = 0;
  /// For each launch, whether it was a programmatic dependent one.
  std::vector<bool> earlyStarts;
  int driverVersion = CUDART_VERSION;
  /// Whether each of the two GPUs has a context. A context is the address of its element.
  std::array<bool, 2> contexts = {};
  bool *currentContext = nullptr;
  /// What cudaGetDevice gives while there is no context.
  int lastSelected = 0;
};

struct FakeMachine {
  /// With none, calls go to the real CUDA runtime.
  std::optional<FakeGpu> gpu;
  /// By file name, what is opened in a library's stead.
  std::map<std::string, std::string> libraries;
};

extern FakeMachine fakeMachine;

} // namespace gnn::runtime

#endif
