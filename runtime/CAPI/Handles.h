#ifndef GNN_RUNTIME_CAPI_HANDLES_H
#define GNN_RUNTIME_CAPI_HANDLES_H

#include "gnn-c/Runtime.h"
#include "runtime/Execution/Backend.h"
#include "runtime/Graph/Derived.h"
#include "runtime/Support/Error.h"

#include <functional>
#include <mutex>

struct GnncGraph {
  std::shared_ptr<gnn::runtime::Graph> graph;
};

struct GnncExecutable {
  gnn::runtime::Executable executable;
  std::string remarks = {};
  std::vector<size_t> droppedInputs = {};
  /// For its programs, which may outlive it.
  std::shared_ptr<const gnn::runtime::Signature> signature =
      std::make_shared<gnn::runtime::Signature>(executable.signature);
  mutable std::mutex savingMutex = {};
  /// Empty until it is first asked for.
  mutable std::string saved = {};
  mutable std::mutex backendsMutex = {};
  /// By device. Each is made at the first binding that needs it.
  mutable std::map<std::pair<int, gnn::runtime::Effort>, std::unique_ptr<gnn::runtime::Backend>>
      backends = {};
};

namespace gnn::runtime::capi {

GnncError *errorForCurrentException() noexcept;

/// Runs a C function's body, and returns what it throws as an error.
template <typename Body>
GnncError *guarded(Body body) noexcept {
  try {
    body();
    return nullptr;
  } catch (...) {
    return errorForCurrentException();
  }
}

/// Dereferences a C argument, or rejects it by name if it is null.
template <typename T>
T &required(T *pointer, const char *name) {
  if (!pointer)
    reject("'", name, "' is null");
  return *pointer;
}

inline Graphs toGraphs(const GnncGraph *const *graphs, size_t count) {
  if (count == 0)
    reject("a model needs at least one graph");
  std::vector<const Graph *> given;
  for (const GnncGraph *graph : std::span(&required(graphs, "graphs"), count))
    given.push_back(required(graph, "graph").graph.get());
  if (!std::ranges::all_of(given, [&](auto *one) { return one->device() == given[0]->device(); }))
    reject("the graphs are on different devices");
  return Graphs(std::move(given));
}

using HostRun =
    std::function<void(std::span<const TensorView> inputs, std::span<const TensorView> outputs)>;

/// Prepares to run a model on the CPU, on tensors that match its signature. Each shared library
/// has its own definition, as only libgnnc holds the interpreter.
HostRun bindOnHost(const Executable &executable, const Graphs &graphs);

} // namespace gnn::runtime::capi

#endif
