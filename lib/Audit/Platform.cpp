#include "lib/Audit/Platform.h"

#include "lib/Audit/Meters/Nvml.h"
#include "lib/Audit/ReportFile.h"
#include "runtime/Cuda/CublasLt.h"
#include "runtime/Cuda/Nvrtc.h"
#include "runtime/Support/CudaErrors.h"
#include "runtime/Support/Error.h"

#include "llvm/Config/llvm-config.h"

#include <nlohmann/json.hpp>

namespace gnn::audit {
namespace {

using namespace runtime;

std::string cudaRelease(cudaError_t (*query)(int *)) {
  int version = 0;
  checkCuda(query(&version), "querying CUDA's version");
  return nameOfCudaVersion(version);
}

/// A run that has worked isn't failed for want of a version.
Json ifAvailable(std::string (*release)()) {
  try {
    return release();
  } catch (const Error &error) {
    if (error.kind != ErrorKind::Unavailable)
      throw;
    return nullptr;
  }
}

} // namespace

Json describeDevice(const std::optional<Accelerator> &accelerator) {
  Json device = {{"name", accelerator ? accelerator->name : kInterpreter}};
  if (accelerator && accelerator->place.isGpu())
    device["uuid"] = nvmlNameOf(uuidOf(accelerator->place.device));
  return device;
}

Json describeVersions(const Place &place, const Executable &executable) {
  Json versions = {{"gnnc", GNN_VERSION}, {"llvm", LLVM_VERSION_STRING}};
  if (!place.isGpu())
    return versions;
  versions["cuda_runtime"] = cudaRelease(cudaRuntimeGetVersion);
  versions["cuda_driver"] = cudaRelease(cudaDriverGetVersion);
  versions["driver"] = ifAvailable(driverRelease);
  versions["nvrtc"] = ifAvailable(nvrtcRelease);
  auto isProduct = [](const Step &step) { return !std::holds_alternative<Launch>(step); };
  if (std::ranges::any_of(executable.steps, isProduct))
    versions["cublaslt"] = ifAvailable(cublasLtRelease);
  return versions;
}

} // namespace gnn::audit
