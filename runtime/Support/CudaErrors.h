// Says why a GPU can't be used. checkCuda, in Memory.h, gives the same reasons for a failed call.
#ifndef GNN_RUNTIME_SUPPORT_CUDAERRORS_H
#define GNN_RUNTIME_SUPPORT_CUDAERRORS_H

#include "runtime/Support/Memory.h"

#include <string>

namespace gnn::runtime {

inline constexpr const char *kNoDriver = "there is no NVIDIA driver (libcuda.so.1)";

/// The newest CUDA that the driver serves, such as 12080 for 12.8. It is 0 with no driver.
int driverCudaVersion();
std::string nameOfCudaVersion(int version);

int gpuAttribute(int device, cudaDeviceAttr attribute);

/// Ten times the major compute capability, plus the minor. Throws an Error of kind Unavailable if
/// there is no such GPU, no driver for it, or it is older than sm_75.
int usableCapability(int device);

} // namespace gnn::runtime

#endif
