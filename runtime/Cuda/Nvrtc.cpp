#include "runtime/Cuda/Nvrtc.h"

#include "runtime/Cuda/Cubin.h"
#include "runtime/Cuda/KernelCache.h"
#include "runtime/Cuda/SharedLibrary.h"
#include "runtime/Cuda/Units.h"
#include "runtime/Execution/Arch.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Progress.h"

#include <nvrtc.h>

#include <algorithm>
#include <memory>
#include <vector>

namespace gnn::runtime {
namespace {

ErrorKind kindOf(nvrtcResult failure) {
  return failure == NVRTC_ERROR_OUT_OF_MEMORY ? ErrorKind::OutOfMemory : ErrorKind::Device;
}

struct Nvrtc {
  static const Nvrtc &get() {
    static const Nvrtc nvrtc;
    return nvrtc;
  }

  Nvrtc() {
    int major = 0;
    int minor = 0;
    check(nvrtcVersion(&major, &minor));
    version = concat(major, ".", minor);
    // NVRTC opens this by name, and doesn't look in its own folder.
    library.preloadSibling("libnvrtc-builtins.so." + version);
    hasOwnCache = std::pair(major, minor) >= std::pair(12, 9);
    int count = 0;
    check(nvrtcGetNumSupportedArchs(&count));
    capabilities.resize(count);
    check(nvrtcGetSupportedArchs(capabilities.data()));
  }

  void check(nvrtcResult result) const {
    if (result != NVRTC_SUCCESS)
      throw Error(kindOf(result), concat("NVRTC failed: ", nvrtcGetErrorString(result)));
  }

  template <typename GetSize, typename GetBytes>
  std::string fetch(nvrtcProgram program, GetSize getSize, GetBytes getBytes) const {
    size_t size = 0;
    check(getSize(program, &size));
    std::string bytes(size, '\0');
    check(getBytes(program, bytes.data()));
    return bytes;
  }

  SharedLibrary library{"nvrtc", "cuda_nvrtc"};
  GNN_IMPORT(nvrtcCompileProgram);
  GNN_IMPORT(nvrtcCreateProgram);
  GNN_IMPORT(nvrtcDestroyProgram);
  GNN_IMPORT(nvrtcGetCUBIN);
  GNN_IMPORT(nvrtcGetCUBINSize);
  GNN_IMPORT(nvrtcGetErrorString);
  GNN_IMPORT(nvrtcGetNumSupportedArchs);
  GNN_IMPORT(nvrtcGetPTX);
  GNN_IMPORT(nvrtcGetPTXSize);
  GNN_IMPORT(nvrtcGetProgramLog);
  GNN_IMPORT(nvrtcGetProgramLogSize);
  GNN_IMPORT(nvrtcGetSupportedArchs);
  GNN_IMPORT(nvrtcVersion);
  std::string version;
  bool hasOwnCache = false;
  /// In ascending order.
  std::vector<int> capabilities;
};

constexpr const char *kNoOption = nullptr;

/// A real architecture, "sm_80", gives a cubin. A virtual one, "compute_80", gives PTX.
std::string compile(std::string_view cuda, const std::string &arch, const char *option) {
  const Nvrtc &nvrtc = Nvrtc::get();
  std::string target = "--gpu-architecture=" + arch;
  std::vector options = {target.c_str(), "--std=c++20"};
  if (option)
    options.push_back(option);
  // This optimizes kernels side by side, but then ptxas prints its notes on wgmma to stderr.
  if (!usesWgmma(cuda))
    options.push_back("--split-compile=0");
  // NVRTC would start the driver for a second cache of its own.
  if (nvrtc.hasOwnCache)
    options.push_back("--no-cache");
  std::string source(cuda);

  std::vector<std::string> key = {nvrtc.version, source};
  key.insert(key.end(), options.begin(), options.end());
  CacheEntry entry(key);
  if (std::optional<std::string> cubin = entry.readCubin())
    return *cubin;

  Progress progress("compiling kernels for their first use");
  nvrtcProgram program = nullptr;
  nvrtc.check(
      nvrtc.nvrtcCreateProgram(&program, source.c_str(), "kernels.cu", 0, nullptr, nullptr));
  std::unique_ptr<nvrtcProgram, decltype(nvrtc.nvrtcDestroyProgram)> owner(
      &program, nvrtc.nvrtcDestroyProgram);
  nvrtcResult result = nvrtc.nvrtcCompileProgram(program, options.size(), options.data());
  std::string log = nvrtc.fetch(program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog);
  std::erase(log, '\0');
  if (result != NVRTC_SUCCESS)
    throw Error(kindOf(result), concat("NVRTC ", nvrtc.version, " can't compile the kernels for ",
                                       arch, " (", nvrtc.nvrtcGetErrorString(result), "):\n", log));
  std::string code = arch.starts_with("sm_")
                         ? nvrtc.fetch(program, nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN)
                         : nvrtc.fetch(program, nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX);
  entry.write(source, code, log);
  return code;
}

} // namespace

std::string nvrtcRelease() { return Nvrtc::get().version; }

std::string compileToCubin(std::string_view cuda, std::string_view arch) {
  std::string target = Arch::parse(arch).name();
  // Each option leaves fewer values in registers at once.
  for (const char *option :
       {kNoOption, "--ptxas-options=--register-usage-level=0", "--ptxas-options=-O1"}) {
    std::string cubin = compile(cuda, target, option);
    if (!usesWgmma(cuda) || !overwritesStackPointer(cubin))
      return cubin;
  }
  throw Error(ErrorKind::Device,
              concat("NVRTC ", nvrtcRelease(),
                     " miscompiles a kernel that needs too many "
                     "registers; the technique no-chains gives smaller kernels"));
}

std::string compileForDriver(std::string_view cuda, std::string_view arch) {
  int capability = Arch::parse(arch).capability;
  const std::vector<int> &known = Nvrtc::get().capabilities;
  auto later = std::ranges::upper_bound(known, capability);
  if (later == known.begin() || later[-1] == capability)
    return compileToCubin(cuda, arch);
  return compile(cuda, concat("compute_", later[-1]), kNoOption);
}

} // namespace gnn::runtime
