#ifndef GNN_RUNTIME_GRAPH_EDGECHECK_H
#define GNN_RUNTIME_GRAPH_EDGECHECK_H

#include "runtime/Graph/QuickEdges.h"

#include <array>
#include <optional>
#include <span>

namespace gnn::runtime {

/// Depends on every edge and on their order, but not on the type of the indices or on the place.
using Fingerprint = std::array<uint64_t, 2>;

/// Reads an edge list once, to check its indices and to take its fingerprint. It can be used again
/// and again, by one thread at a time.
class EdgeCheck {
public:
  struct Edges {
    TensorView sources;
    TensorView destinations;
    int64_t sourceCount;
    int64_t destinationCount;
  };

  /// `device` is a GPU's ordinal, or Place::kHost.
  explicit EdgeCheck(int device);
  ~EdgeCheck();

  /// On a GPU, only enqueues. With `copies`, the same pass makes the edges of a quick graph.
  std::optional<QuickEdges> start(const Place &place, const Edges &edges, bool copies);
  /// Notes the work that the place's stream has been given so far.
  void mark(const Place &place);
  /// Reads several lists once the marked work is done, beside any that has been enqueued since.
  void startAtMark(std::span<const Edges> lists);
  /// Waits for the check alone, and rejects the first bad index.
  Fingerprint finish();

private:
  struct State;
  std::unique_ptr<State> state;
};

} // namespace gnn::runtime

#endif
