#ifndef GNN_RUNTIME_SUPPORT_COMPLETION_H
#define GNN_RUNTIME_SUPPORT_COMPLETION_H

#include "runtime/Support/Memory.h"

#include <atomic>
#include <cstdint>

namespace gnn::runtime {

/// Identifies one capture of a CUDA graph. 0 is none.
using CaptureId = uint64_t;

CaptureId captureOn(cudaStream_t stream);

/// For a scope, lets this thread make the calls that a capture, even another thread's, forbids.
class OutsideCapture {
public:
  OutsideCapture() { (void)cudaThreadExchangeStreamCaptureMode(&mode); }
  ~OutsideCapture() { (void)cudaThreadExchangeStreamCaptureMode(&mode); }
  OutsideCapture(const OutsideCapture &) = delete;
  OutsideCapture &operator=(const OutsideCapture &) = delete;

private:
  cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
};

/// The end of the work that a place's stream has been given so far. Its GPU must be current.
class Completion {
public:
  explicit Completion(const Place &place);
  ~Completion();
  Completion(const Completion &) = delete;
  Completion &operator=(const Completion &) = delete;

  /// The capture that the work is part of.
  CaptureId capture() const { return ownCapture; }
  /// Makes `stream` wait for the work. If that is in another capture, it is for whoever replays
  /// the CUDA graph to do so.
  void precede(cudaStream_t stream) const;
  /// Makes the host wait for the work, which must not be in a capture.
  void wait() const;

private:
  cudaStream_t ownStream;
  CaptureId ownCapture;
  cudaEvent_t event = nullptr;
  mutable std::atomic<bool> isDone;
};

} // namespace gnn::runtime

#endif
