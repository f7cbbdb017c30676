#include "runtime/Cuda/Gpu.h"

#include "runtime/Cuda/CublasLt.h"
#include "runtime/Cuda/Nvrtc.h"
#include "runtime/Cuda/Units.h"
#include "runtime/Execution/Arch.h"
#include "runtime/Support/CudaErrors.h"
#include "runtime/Support/Error.h"

#include <atomic>
#include <future>
#include <map>
#include <mutex>

namespace gnn::runtime {
namespace {

constexpr int kHopper = 90;
/// CUDA 12.3. An older driver's CUDA graphs can't hold a programmatic dependent launch.
constexpr int kFirstToCaptureEarlyStarts = 12030;

/// By the names of `splitIntoUnits`.
using Libraries = std::map<std::string, cudaLibrary_t>;

std::map<std::string, std::string> compileUnits(const std::string &cuda, const std::string &arch) {
  std::map<std::string, std::string> units = splitIntoUnits(cuda);
  std::vector<std::string *> texts;
  texts.reserve(units.size());
  for (auto &[name, text] : units)
    texts.push_back(&text);
  std::atomic<size_t> next = 0;
  auto work = [&] {
    for (size_t i = next++; i < texts.size(); i = next++)
      *texts[i] = compileForDriver(*texts[i], arch);
  };
  std::vector<std::future<void>> helpers;
  while (helpers.size() + 1 < std::min<size_t>(texts.size(), std::thread::hardware_concurrency()))
    helpers.push_back(std::async(std::launch::async, work));
  work();
  for (std::future<void> &helper : helpers)
    helper.get();
  return units;
}

/// Kernels stay loaded for the life of the process, since a stream or a captured CUDA graph may
/// use them after their program is gone. They don't depend on the graph, so there are few.
Libraries loadKernels(const std::string &cuda, const std::string &arch) {
  struct Loaded {
    std::mutex mutex;
    std::map<std::string, std::string> codes;
    Libraries libraries;
  };
  static std::mutex tableMutex;
  static std::map<std::pair<std::string, std::string>, Loaded> table;

  std::unique_lock tableLock(tableMutex);
  Loaded &loaded = table[{arch, cuda}];
  tableLock.unlock();

  std::scoped_lock lock(loaded.mutex);
  if (loaded.codes.empty())
    loaded.codes = compileUnits(cuda, arch);
  for (const auto &[name, code] : loaded.codes)
    if (!loaded.libraries.contains(name)) {
      cudaLibrary_t library = nullptr;
      checkCuda(
          cudaLibraryLoadData(&library, code.data(), nullptr, nullptr, 0, nullptr, nullptr, 0),
          "loading the kernels");
      loaded.libraries[name] = library;
    }
  return loaded.libraries;
}

class KernelLaunch final : public Operation {
public:
  KernelLaunch(cudaKernel_t kernel, const Launch &launch, int64_t blocks, bool mayStartEarly)
      : kernel(kernel), grid(blocks, launch.slabs), block(launch.threads),
        sharedBytes(launch.sharedBytes), startsEarly(mayStartEarly && launch.startsEarly),
        name(launch.kernel) {}

  void enqueue(cudaStream_t stream, void **arguments) const override {
    cudaLaunchAttribute early{.id = cudaLaunchAttributeProgrammaticStreamSerialization,
                              .val = {.programmaticStreamSerializationAllowed = 1}};
    cudaLaunchConfig_t config{grid, block, sharedBytes, stream, &early, startsEarly ? 1U : 0U};
    if (cudaError_t error = cudaLaunchKernelExC(&config, kernel, arguments))
      checkCuda(error, ("launching kernel '" + name + "'").c_str());
  }

private:
  cudaKernel_t kernel;
  dim3 grid;
  dim3 block;
  size_t sharedBytes;
  bool startsEarly;
  std::string name;
};

class GpuBackend final : public Backend {
public:
  GpuBackend(Libraries libraries, int device, Effort effort, bool mayStartEarly)
      : libraries(std::move(libraries)), place{.device = device}, effort(effort),
        mayStartEarly(mayStartEarly) {}

  std::unique_ptr<Operation> prepareLaunch(const Launch &launch, int64_t blocks) override {
    std::scoped_lock lock(mutex);
    cudaKernel_t &kernel = kernels[{launch.kernel, launch.threads, launch.sharedBytes}];
    if (!kernel)
      kernel = load(launch);
    return std::make_unique<KernelLaunch>(kernel, launch, blocks, mayStartEarly);
  }

  std::unique_ptr<Operation> prepareMatmul(const MatmulShape &shape) override {
    DeviceScope scope(place);
    return prepareCublasMatmul(shape, place.device, effort);
  }

  std::unique_ptr<Operation> prepareOuter(const OuterShape &shape) override {
    DeviceScope scope(place);
    return prepareCublasOuter(shape, place.device, effort);
  }

private:
  cudaKernel_t load(const Launch &launch) const {
    DeviceScope scope(place);
    std::string action = "loading kernel '" + launch.kernel + "'";
    cudaKernel_t kernel = nullptr;
    auto own = libraries.find(launch.kernel);
    cudaLibrary_t library = own == libraries.end() ? libraries.at("") : own->second;
    checkCuda(cudaLibraryGetKernel(&kernel, library, launch.kernel.c_str()), action.c_str());
    // This also makes a lazy driver load the kernel now, rather than at its first launch.
    cudaFuncAttributes attributes{};
    checkCuda(cudaFuncGetAttributes(&attributes, kernel), action.c_str());
    if (launch.threads > attributes.maxThreadsPerBlock)
      reject("kernel '", launch.kernel, "' needs ", launch.threads,
             " threads in a block, but with ", attributes.numRegs, " registers each it can have ",
             attributes.maxThreadsPerBlock);

    int sharedLimit = gpuAttribute(place.device, cudaDevAttrMaxSharedMemoryPerBlockOptin) -
                      static_cast<int>(attributes.sharedSizeBytes);
    if (launch.sharedBytes > sharedLimit)
      reject("kernel '", launch.kernel, "' needs ", launch.sharedBytes,
             " bytes of shared memory, but this GPU gives a block ", sharedLimit);
    // The limit is raised all the way, since other programs may share the kernel.
    if (launch.sharedBytes > attributes.maxDynamicSharedSizeBytes)
      checkCuda(cudaKernelSetAttributeForDevice(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                                sharedLimit, place.device),
                action.c_str());
    return kernel;
  }

  Libraries libraries;
  Place place;
  Effort effort;
  bool mayStartEarly;
  std::mutex mutex;
  std::map<std::tuple<std::string, int, int>, cudaKernel_t> kernels;
};

} // namespace

GpuInfo describeGpu(int device) {
  int capability = usableCapability(device);
  cudaDeviceProp properties{};
  checkCuda(cudaGetDeviceProperties(&properties, device), "querying the GPU");
  Arch arch{.capability = capability, .isExclusive = capability == kHopper};
  return {.name = properties.name,
          .arch = arch.name(),
          .sms = properties.multiProcessorCount,
          .l2Bytes = properties.l2CacheSize,
          .sharedBytesPerSm = static_cast<int64_t>(properties.sharedMemPerMultiprocessor)};
}

std::unique_ptr<Backend> createGpuBackend(const Executable &executable, const Place &place,
                                          Effort effort) {
  Arch arch = Arch::parse(executable.arch);
  int capability = usableCapability(place.device);
  if (!arch.runsOn(capability)) {
    GpuInfo gpu = describeGpu(place.device);
    reject("the executable was compiled for ", executable.arch, ", which the ", gpu.name,
           " can't run; compile it for ", gpu.arch);
  }
  arch.capability = capability;
  DeviceScope scope(place);
  // Creates the device's primary context, if nothing has yet, and makes it current.
  checkCuda(cudaSetDevice(place.device), "opening the GPU");
  bool mayStartEarly = capability >= kHopper && driverCudaVersion() >= kFirstToCaptureEarlyStarts;
  return std::make_unique<GpuBackend>(loadKernels(executable.cuda, arch.name()), place.device,
                                      effort, mayStartEarly);
}

} // namespace gnn::runtime
