#include "runtime/Cuda/CaptureWatch.h"

#include "runtime/Support/Memory.h"

#include <tuple>

namespace gnn::runtime {

void CaptureWatch::note(cudaStream_t stream) const {
  if (!stream)
    return;
  const char *action = "joining a CUDA graph's capture";
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  cudaGraph_t graph = nullptr;
  checkCuda(cudaStreamGetCaptureInfo(stream, &status, nullptr, &graph), action);
  if (status != cudaStreamCaptureStatusActive)
    return;
  // CUDA calls this on a thread of its own, where GPU memory can't be freed.
  cudaHostFn_t drop = [](void *copy) { delete static_cast<std::shared_ptr<char> *>(copy); };
  auto copy = std::make_unique<std::shared_ptr<char>>(token);
  cudaUserObject_t object = nullptr;
  checkCuda(cudaUserObjectCreate(&object, copy.get(), drop, 1, cudaUserObjectNoDestructorSync),
            action);
  std::ignore = copy.release();
  cudaError_t retained = cudaGraphRetainUserObject(graph, object, 1, cudaGraphUserObjectMove);
  if (retained != cudaSuccess)
    (void)cudaUserObjectRelease(object, 1);
  checkCuda(retained, action);
}

} // namespace gnn::runtime
