#ifndef GNN_RUNTIME_SUPPORT_MEMORY_H
#define GNN_RUNTIME_SUPPORT_MEMORY_H

#include <cuda_runtime_api.h>

#include <cstddef>
#include <memory>
#include <vector>

struct CUctx_st;

namespace gnn::runtime {

/// The caller's GPU allocator. Left empty, it is cudaMalloc and cudaFree.
struct Allocator {
  /// Returns memory aligned to 256 bytes and usable on `stream`, or null.
  void *(*allocate)(void *user, size_t bytes, int device, void *stream) = nullptr;
  /// May be called while work on the allocation's stream still uses the memory.
  void (*release)(void *user, void *memory) = nullptr;
  void *user = nullptr;
};

/// Where work runs and memory lives: the host, or one stream of one GPU.
struct Place {
  static constexpr int kHost = -1;

  bool isGpu() const { return device != kHost; }

  int device = kHost;
  cudaStream_t stream = nullptr;
  Allocator allocator;
};

/// Throws an Error that names `action`, unless `status` is success.
void checkCuda(cudaError_t status, const char *action);

/// Makes a place's GPU current for a scope. Does nothing for the host.
class DeviceScope {
public:
  explicit DeviceScope(const Place &place);
  ~DeviceScope();
  DeviceScope(const DeviceScope &) = delete;
  DeviceScope &operator=(const DeviceScope &) = delete;

private:
  bool hasSwitched = false;
  /// Null on a thread that had none. Selecting its device again would make one.
  CUctx_st *previousContext = nullptr;
};

/// Uninitialized memory at a place, shared between the buffer's copies. Null when empty.
class Buffer {
public:
  Buffer() = default;
  Buffer(const Place &place, size_t bytes);
  /// A buffer of each size. On a GPU they share one allocation, as each may call into Python.
  static std::vector<Buffer> several(const Place &place, std::initializer_list<size_t> sizes);

  void *data() const { return memory.get(); }
  size_t byteCount() const { return bytes; }

private:
  std::shared_ptr<void> memory;
  size_t bytes = 0;
};

/// Copies between the host and `place`, either way, or within `place`; then waits for the stream.
void copyAndWait(const Place &place, void *to, const void *from, size_t bytes);

/// On a GPU, only enqueues.
void fillBytes(const Place &place, const Buffer &buffer, int byte);

void synchronize(const Place &place);

} // namespace gnn::runtime

#endif
