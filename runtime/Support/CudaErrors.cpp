#include "runtime/Support/CudaErrors.h"

#include "runtime/Support/Error.h"

namespace gnn::runtime {
namespace {

constexpr int kCudaMajor = CUDART_VERSION / 1000;
constexpr int kOldestCapability = 75;

ErrorKind kindOf(cudaError_t status) {
  switch (status) {
  case cudaErrorMemoryAllocation:
    return ErrorKind::OutOfMemory;
  case cudaErrorNoDevice:
  case cudaErrorInsufficientDriver:
  case cudaErrorStubLibrary:
  case cudaErrorSystemDriverMismatch:
  case cudaErrorCompatNotSupportedOnDevice:
    return ErrorKind::Unavailable;
  default:
    return ErrorKind::Device;
  }
}

std::string causeOf(cudaError_t status) {
  if (status != cudaErrorInsufficientDriver)
    return cudaGetErrorString(status);
  // CUDA has one status for a driver that is absent and for one that is old.
  int version = driverCudaVersion();
  if (version == 0)
    return kNoDriver;
  return concat("the NVIDIA driver is for CUDA ", nameOfCudaVersion(version),
                ", but this build of gnnc needs one for CUDA ", kCudaMajor, " or later");
}

/// Or the next launch would report the failure as its own.
void forgetFailure() { (void)cudaGetLastError(); }

} // namespace

int driverCudaVersion() {
  int version = 0;
  (void)cudaDriverGetVersion(&version);
  return version;
}

std::string nameOfCudaVersion(int version) {
  return concat(version / 1000, ".", version % 1000 / 10);
}

int gpuAttribute(int device, cudaDeviceAttr attribute) {
  int value = 0;
  checkCuda(cudaDeviceGetAttribute(&value, attribute, device), "querying the GPU");
  return value;
}

int usableCapability(int device) {
  int count = 0;
  if (cudaError_t status = cudaGetDeviceCount(&count); status != cudaSuccess) {
    std::string cause = causeOf(status);
    forgetFailure();
    throw Error(ErrorKind::Unavailable, "no GPU is available: " + cause);
  }
  if (device < 0 || device >= count)
    throw Error(ErrorKind::Unavailable, concat("there is no GPU ", device, " among ", count));
  int capability = 10 * gpuAttribute(device, cudaDevAttrComputeCapabilityMajor) +
                   gpuAttribute(device, cudaDevAttrComputeCapabilityMinor);
  if (capability >= kOldestCapability)
    return capability;
  cudaDeviceProp properties{};
  checkCuda(cudaGetDeviceProperties(&properties, device), "querying the GPU");
  throw Error(ErrorKind::Unavailable, concat("the ", properties.name, " is sm_", capability,
                                             ", but gnnc needs sm_75 or later"));
}

void checkCuda(cudaError_t status, const char *action) {
  if (status == cudaSuccess)
    return;
  std::string cause = causeOf(status);
  forgetFailure();
  // This is how an old GPU first shows, when a graph is made on it.
  bool lacksCode =
      status == cudaErrorNoKernelImageForDevice || status == cudaErrorInvalidDeviceFunction;
  if (int device = 0; lacksCode && cudaGetDevice(&device) == cudaSuccess)
    usableCapability(device);
  throw Error(kindOf(status), concat(action, " failed: ", cause));
}

} // namespace gnn::runtime
