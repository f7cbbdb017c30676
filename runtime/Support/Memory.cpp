#include "runtime/Support/Memory.h"

#include "runtime/Support/Error.h"

#include <cstring>
#include <new>

namespace gnn::runtime {
namespace {

constexpr std::align_val_t kHostAlignment{256};

ErrorKind kindOf(cudaError_t status) {
  switch (status) {
  case cudaErrorMemoryAllocation:
    return ErrorKind::OutOfMemory;
  case cudaErrorNoDevice:
  case cudaErrorInsufficientDriver:
  case cudaErrorStubLibrary:
    return ErrorKind::Unavailable;
  default:
    return ErrorKind::Device;
  }
}

std::shared_ptr<void> allocate(const Place &place, size_t bytes) {
  if (!place.isGpu())
    return {::operator new(bytes, kHostAlignment),
            [](void *memory) { ::operator delete(memory, kHostAlignment); }};
  const Allocator &allocator = place.allocator;
  void *memory = nullptr;
  if (!allocator.allocate) {
    DeviceScope scope(place);
    checkCuda(cudaMalloc(&memory, bytes), "allocating GPU memory");
    return {memory, cudaFree};
  }
  memory = allocator.allocate(allocator.user, bytes, place.device, place.stream);
  if (!memory)
    throw Error(ErrorKind::OutOfMemory, concat("out of GPU memory: ", bytes, " bytes requested"));
  return {memory, [allocator](void *memory) { allocator.release(allocator.user, memory); }};
}

} // namespace

void checkCuda(cudaError_t status, const char *action) {
  if (status == cudaSuccess)
    return;
  (void)cudaGetLastError(); // Or the next launch would report this failure as its own.
  throw Error(kindOf(status), concat(action, " failed: ", cudaGetErrorString(status)));
}

DeviceScope::DeviceScope(const Place &place) {
  if (!place.isGpu())
    return;
  int current = 0;
  checkCuda(cudaGetDevice(&current), "opening the GPU");
  if (current == place.device)
    return;
  checkCuda(cudaSetDevice(place.device), "selecting the GPU");
  previous = current;
}

DeviceScope::~DeviceScope() {
  if (previous != Place::kHost)
    (void)cudaSetDevice(previous);
}

Buffer::Buffer(const Place &place, size_t bytes)
    : memory(bytes ? allocate(place, bytes) : nullptr), bytes(bytes) {}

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
