#ifndef GNN_RUNTIME_EXECUTION_PROGRAM_H
#define GNN_RUNTIME_EXECUTION_PROGRAM_H

#include "runtime/Execution/Backend.h"
#include "runtime/Graph/Derived.h"

#include <functional>
#include <memory>
#include <span>

namespace gnn::runtime {

/// The sizes that a model's tensors have on these graphs. Rejects graphs that don't fit it.
GraphSizes measure(const Signature &signature, const Graphs &graphs, const Place &place);

/// An executable bound to its graphs: plans built, kernels loaded, sizes known.
/// It holds its plans and kept buffers, and needs neither the executable nor the graphs afterwards.
class Program {
public:
  /// Is given a function that enqueues one run, to call as it likes.
  using Submit = std::function<void(const std::function<void(cudaStream_t)> &enqueue)>;

  /// A launch or a product of one run, with its memory in place.
  struct ReadyStep {
    /// The kernel's name, or "matmul" or "outer".
    std::string name;
    std::function<void(cudaStream_t)> enqueue;
  };
  /// Is given a run's steps once its outputs are safe, to repeat as it likes.
  using Inspect = std::function<void(std::span<const ReadyStep> steps)>;

  /// The executable must have been verified. May compile and, unless the graph is quick,
  /// synchronize. A caller that binds often can share one copy of the executable's `signature`.
  Program(const Executable &executable, const Graphs &graphs, const Place &place, Backend &backend,
          std::shared_ptr<const Signature> signature = nullptr);
  ~Program();

  size_t workspaceBytes() const;

  /// Checks the tensors and enqueues the steps, and nothing more. Runs that may overlap need a
  /// workspace each, aligned to 256 bytes. Tensors must be aligned to 16 bytes.
  void run(cudaStream_t stream, std::span<const TensorView> inputs,
           std::span<const TensorView> outputs, void *workspace) const;

  /// As `run`, for tensors known to have their ports' types and shapes. `pointers` has the inputs'
  /// data, the outputs' and the workspace. Allocates nothing, once the thread has run before.
  void run(cudaStream_t stream, void *const *pointers) const;

  /// Copies host tensors in, runs, waits, and copies the outputs back. Each scratch buffer is an
  /// allocation of its own here, so that memory checkers see an access that strays from it.
  std::vector<HostTensor> runFromHost(const Place &place, std::span<const TensorView> inputs,
                                      const Submit &submit = nullptr,
                                      const Inspect &inspect = nullptr) const;

private:
  struct State;
  std::unique_ptr<State> state;
};

} // namespace gnn::runtime

#endif
