#include "runtime/Support/Completion.h"

namespace gnn::runtime {

static constexpr const char *kAction = "ordering work between streams";

CaptureId captureOn(cudaStream_t stream) {
  if (!stream)
    return 0;
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  unsigned long long id = 0;
  checkCuda(cudaStreamGetCaptureInfo(stream, &status, &id), kAction);
  return status == cudaStreamCaptureStatusActive ? id + 1 : 0;
}

Completion::Completion(const Place &place)
    : ownStream(place.stream), ownCapture(captureOn(place.stream)), isDone(!place.isGpu()) {
  if (!place.isGpu())
    return;
  checkCuda(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), kAction);
  cudaError_t status = cudaEventRecord(event, ownStream);
  if (status != cudaSuccess)
    (void)cudaEventDestroy(event);
  checkCuda(status, kAction);
}

Completion::~Completion() {
  if (event)
    (void)cudaEventDestroy(event);
}

void Completion::precede(cudaStream_t stream) const {
  if (isDone)
    return;
  CaptureId capture = captureOn(stream);
  if (capture != ownCapture && ownCapture)
    return;
  if (capture == ownCapture && stream == ownStream && stream != cudaStreamPerThread)
    return;
  if (!ownCapture) {
    OutsideCapture scope;
    // A CUDA graph may outlive the event, so the host waits in its stead.
    if (capture)
      checkCuda(cudaEventSynchronize(event), kAction);
    if (cudaEventQuery(event) == cudaSuccess) {
      isDone = true;
      return;
    }
    (void)cudaGetLastError(); // Not being ready is no error.
  }
  checkCuda(cudaStreamWaitEvent(stream, event), kAction);
}

void Completion::wait() const {
  if (isDone)
    return;
  OutsideCapture scope;
  checkCuda(cudaEventSynchronize(event), "waiting for the GPU");
  isDone = true;
}

} // namespace gnn::runtime
