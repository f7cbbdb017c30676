#include "runtime/Cuda/Machine.h"

#include "runtime/Cuda/CublasLt.h"
#include "runtime/Cuda/Gpu.h"
#include "runtime/Cuda/KernelCache.h"
#include "runtime/Cuda/Nvrtc.h"
#include "runtime/Support/CudaErrors.h"
#include "runtime/Support/Error.h"

#include <nlohmann/json.hpp>

namespace gnn::runtime {
namespace {

using Json = nlohmann::ordered_json;

template <typename Describe>
Json lookFor(Describe describe) {
  try {
    return {{"found", describe()}};
  } catch (const Error &error) {
    return {{"missing", error.what()}};
  }
}

std::string describeDriver() {
  int version = driverCudaVersion();
  if (version == 0)
    throw Error(ErrorKind::Unavailable, kNoDriver);
  return "for CUDA " + nameOfCudaVersion(version);
}

std::string describeCache() {
  if (std::optional<std::string> reason = whyCacheIsIgnored())
    throw Error(ErrorKind::Unavailable, *reason);
  if (cacheFolder().empty())
    throw Error(ErrorKind::Unavailable, "neither GNNC_CACHE_DIR nor HOME is set");
  return cacheFolder();
}

} // namespace

std::string describeMachine(int device) {
  auto describeDevice = [&] {
    GpuInfo gpu = describeGpu(device);
    return concat(gpu.name, ", ", gpu.arch, ", ", gpu.sms, " SMs");
  };
  Json parts = {{"gpu", lookFor(describeDevice)},
                {"driver", lookFor(describeDriver)},
                {"nvrtc", lookFor(nvrtcRelease)},
                {"cublaslt", lookFor(cublasLtRelease)},
                {"cache", lookFor(describeCache)}};
  // A folder's name needn't be UTF-8.
  return parts.dump(-1, ' ', false, Json::error_handler_t::replace);
}

} // namespace gnn::runtime
