#include "test/Faults/FakeMachine.h"

#include <dlfcn.h>

#include <filesystem>
#include <functional>
#include <utility>

gnn::runtime::FakeMachine gnn::runtime::fakeMachine;

using gnn::runtime::FakeGpu;
using gnn::runtime::fakeMachine;

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the linker's names.

/// Defines what `name` does on the fake GPU. The body sees `gpu` and the parameters. CUDA's headers
/// may rename the function.
#define GNN_FAKE(name, ...) GNN_FAKE_SYMBOL(name, __VA_ARGS__)
#define GNN_FAKE_SYMBOL(name, arguments, ...)                                                      \
  static cudaError_t fake_##name(FakeGpu &gpu __VA_OPT__(, ) __VA_ARGS__);                         \
  extern "C" decltype(name) __real_##name;                                                         \
  extern "C" cudaError_t __wrap_##name(__VA_ARGS__) {                                              \
    return fakeMachine.gpu ? std::bind_front(fake_##name, std::ref(*fakeMachine.gpu)) arguments    \
                           : __real_##name arguments;                                              \
  }                                                                                                \
  static cudaError_t fake_##name([[maybe_unused]] FakeGpu &gpu __VA_OPT__(, ) __VA_ARGS__)

GNN_FAKE(cudaGetDeviceCount, (count), int *count) {
  *count = gpu.contexts.size();
  return cudaSuccess;
}

GNN_FAKE(cudaGetDevice, (device), int *device) {
  *device = gpu.currentContext ? gpu.currentContext == &gpu.contexts[1] : gpu.lastSelected;
  return cudaSuccess;
}

GNN_FAKE(cudaSetDevice, (device), int device) {
  gpu.currentContext = &gpu.contexts.at(device);
  *gpu.currentContext = true;
  gpu.lastSelected = device;
  return cudaSuccess;
}

GNN_FAKE(cudaDriverGetVersion, (version), int *version) {
  *version = gpu.driverVersion;
  return cudaSuccess;
}

GNN_FAKE(cudaGetDriverEntryPointByVersion, (name, function, version, flags, status),
         const char *name, void **function, unsigned version, unsigned long long flags,
         cudaDriverEntryPointQueryResult *status) {
  auto get = +[](bool **context) { return *context = fakeMachine.gpu->currentContext, 0; };
  auto set = +[](bool *context) { return fakeMachine.gpu->currentContext = context, 0; };
  *function = std::string_view(name) == "cuCtxGetCurrent" ? reinterpret_cast<void *>(get)
                                                          : reinterpret_cast<void *>(set);
  return cudaSuccess;
}

GNN_FAKE(cudaDeviceGetAttribute, (value, which, device), int *value, cudaDeviceAttr which,
         int device) {
  *value = which == cudaDevAttrComputeCapabilityMajor ? gpu.capability / 10 : gpu.capability % 10;
  return cudaSuccess;
}

GNN_FAKE(cudaGetDeviceProperties, (properties, device), cudaDeviceProp *properties, int device) {
  gpu.name.copy(properties->name, sizeof(properties->name) - 1);
  properties->multiProcessorCount = 108;
  properties->l2CacheSize = 40 << 20;
  properties->sharedMemPerMultiprocessor = 164 << 10;
  return cudaSuccess;
}

GNN_FAKE(cudaGetLastError, ()) { return std::exchange(gpu.lastError, cudaSuccess); }

GNN_FAKE(cudaMalloc, (memory, bytes), void **memory, size_t bytes) {
  if (bytes > gpu.freeBytes)
    return gpu.lastError = cudaErrorMemoryAllocation;
  *memory = operator new(bytes);
  gpu.allocations[*memory] = bytes;
  gpu.freeBytes -= bytes;
  return cudaSuccess;
}

GNN_FAKE(cudaFree, (memory), void *memory) {
  gpu.freeBytes += gpu.allocations.extract(memory).mapped();
  operator delete(memory);
  return cudaSuccess;
}

GNN_FAKE(cudaLibraryLoadData, (library, code, jit, jitValues, jitCount, options, values, count),
         cudaLibrary_t *library, const void *code, cudaJitOption *jit, void **jitValues,
         unsigned jitCount, cudaLibraryOption *options, void **values, unsigned count) {
  if (gpu.freeBytes == 0)
    return gpu.lastError = cudaErrorMemoryAllocation;
  ++gpu.loadedLibraries;
  *library = reinterpret_cast<cudaLibrary_t>(&gpu);
  return cudaSuccess;
}

GNN_FAKE(cudaLibraryGetKernel, (kernel, library, name), cudaKernel_t *kernel, cudaLibrary_t library,
         const char *name) {
  *kernel = reinterpret_cast<cudaKernel_t>(&gpu);
  return cudaSuccess;
}

GNN_FAKE(cudaFuncGetAttributes, (attributes, kernel), cudaFuncAttributes *attributes,
         const void *kernel) {
  attributes->maxThreadsPerBlock = 1024;
  return cudaSuccess;
}

GNN_FAKE(cudaLaunchKernelExC, (config, kernel, arguments), const cudaLaunchConfig_t *config,
         const void *kernel, void **arguments) {
  gpu.earlyStarts.push_back(config->numAttrs > 0 &&
                            config->attrs->val.programmaticStreamSerializationAllowed);
  return cudaSuccess;
}

extern "C" decltype(dlopen) __real_dlopen;
extern "C" void *__wrap_dlopen(const char *path, int flags) {
  auto other = fakeMachine.libraries.find(std::filesystem::path(path ? path : "").filename());
  return __real_dlopen(other == fakeMachine.libraries.end() ? path : other->second.c_str(), flags);
}

// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
