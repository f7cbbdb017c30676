#ifndef GNN_LIB_TUNING_TIMER_H
#define GNN_LIB_TUNING_TIMER_H

#include "runtime/Execution/Executable.h"
#include "runtime/Graph/Graph.h"

#include <memory>

namespace gnn::tuning {

/// Times executables on one graph and one GPU. Its methods throw a runtime::Error on failure.
class Timer {
public:
  virtual ~Timer() = default;

  virtual std::string gpuName() const = 0;
  /// Does ahead of time what needs no quiet GPU. Several threads may call it at once.
  virtual void compile(const runtime::Executable &executable) const = 0;
  /// The milliseconds that one run takes.
  virtual double measure(const runtime::Executable &executable) = 0;
};

/// Times CUDA graph replays on the place's stream, with generated inputs and a warm cache. It
/// leaves in `graph`, which must outlive it, no plan that no program uses.
std::unique_ptr<Timer> createGpuTimer(const runtime::Graph &graph, const runtime::Place &place);

} // namespace gnn::tuning

#endif
