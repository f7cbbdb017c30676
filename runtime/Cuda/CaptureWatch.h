#ifndef GNN_RUNTIME_CUDA_CAPTUREWATCH_H
#define GNN_RUNTIME_CUDA_CAPTUREWATCH_H

#include <cuda_runtime_api.h>

#include <memory>

namespace gnn::runtime {

/// Knows whether any CUDA graph that captured some work still exists.
class CaptureWatch {
public:
  /// Call it with each stream that the work is put on.
  void note(cudaStream_t stream) const;
  /// CUDA reports a graph's end a little after the fact.
  bool isCaptured() const { return token.use_count() > 1; }

private:
  /// Each capture holds a copy.
  std::shared_ptr<char> token = std::make_shared<char>();
};

} // namespace gnn::runtime

#endif
