#include "runtime/Support/Memory.h"

#include "runtime/Support/Error.h"

#include <cuda.h>

#include <cstring>
#include <new>

namespace gnn::runtime {
namespace {

constexpr size_t kAlignment = 256;
constexpr std::align_val_t kHostAlignment{kAlignment};

std::shared_ptr<void> allocate(const Place &place, size_t bytes) {
  if (!place.isGpu())
    return {::operator new(bytes, kHostAlignment),
            [](void *memory) { ::operator delete(memory, kHostAlignment); }};
  const Allocator &allocator = place.allocator;
  void *memory = nullptr;
  auto outOfMemory = [&] {
    return Error(ErrorKind::OutOfMemory, concat("out of GPU memory: ", bytes, " bytes requested"));
  };
  if (!allocator.allocate) {
    DeviceScope scope(place);
    try {
      checkCuda(cudaMalloc(&memory, bytes), "allocating GPU memory");
    } catch (const Error &error) {
      throw error.kind == ErrorKind::OutOfMemory ? outOfMemory() : error;
    }
    return {memory, cudaFree};
  }
  memory = allocator.allocate(allocator.user, bytes, place.device, place.stream);
  if (!memory)
    throw outOfMemory();
  return {memory, [allocator](void *memory) { allocator.release(allocator.user, memory); }};
}

/// The runtime has no way to leave a thread without a context.
struct ContextFunctions {
  static const ContextFunctions &get() {
    static const ContextFunctions functions;
    return functions;
  }

  static void *find(const char *name) {
    constexpr unsigned kOldestCuda = 12000;
    void *function = nullptr;
    checkCuda(cudaGetDriverEntryPointByVersion(name, &function, kOldestCuda, cudaEnableDefault),
              "opening the driver");
    return function;
  }

  decltype(&cuCtxGetCurrent) getCurrent =
      reinterpret_cast<decltype(getCurrent)>(find("cuCtxGetCurrent"));
  decltype(&cuCtxSetCurrent) setCurrent =
      reinterpret_cast<decltype(setCurrent)>(find("cuCtxSetCurrent"));
};

} // namespace

DeviceScope::DeviceScope(const Place &place) {
  if (!place.isGpu())
    return;
  int current = 0;
  checkCuda(cudaGetDevice(&current), "opening the GPU");
  if (current == 0 && place.device == 0)
    return;
  // On a thread with no context, the runtime still reports the device that an earlier scope chose.
  ContextFunctions::get().getCurrent(&previousContext);
  if (current == place.device && previousContext)
    return;
  checkCuda(cudaSetDevice(place.device), "selecting the GPU");
  hasSwitched = true;
}

DeviceScope::~DeviceScope() {
  if (hasSwitched)
    ContextFunctions::get().setCurrent(previousContext);
}

Buffer::Buffer(const Place &place, size_t bytes)
    : memory(bytes ? allocate(place, bytes) : nullptr), bytes(bytes) {}

std::vector<Buffer> Buffer::several(const Place &place, std::initializer_list<size_t> sizes) {
  auto aligned = [](size_t size) { return (size + kAlignment - 1) / kAlignment * kAlignment; };
  size_t total = 0;
  for (size_t size : sizes)
    total += aligned(size);
  // On the host they stay apart, so that a memory checker sees an access that strays.
  Buffer whole(place, place.isGpu() ? total : 0);
  auto *next = static_cast<std::byte *>(whole.data());
  std::vector<Buffer> buffers;
  buffers.reserve(sizes.size());
  for (size_t size : sizes) {
    Buffer &buffer = buffers.emplace_back(place, next ? 0 : size);
    if (!next || size == 0)
      continue;
    buffer.memory = {whole.memory, next};
    buffer.bytes = size;
    next += aligned(size);
  }
  return buffers;
}

void fillBytes(const Place &place, const Buffer &buffer, int byte) {
  if (!buffer.data())
    return;
  if (place.isGpu())
    checkCuda(cudaMemsetAsync(buffer.data(), byte, buffer.byteCount(), place.stream),
              "filling GPU memory");
  else
    std::memset(buffer.data(), byte, buffer.byteCount());
}

void copyAndWait(const Place &place, void *to, const void *from, size_t bytes) {
  if (bytes == 0)
    return;
  if (!place.isGpu()) {
    std::memcpy(to, from, bytes);
    return;
  }
  DeviceScope scope(place);
  checkCuda(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, place.stream), "copying memory");
  synchronize(place);
}

void synchronize(const Place &place) {
  if (!place.isGpu())
    return;
  DeviceScope scope(place);
  checkCuda(cudaStreamSynchronize(place.stream), "waiting for the GPU");
}

} // namespace gnn::runtime
