#ifndef GNN_LIB_INTERPRETER_ADJACENCY_H
#define GNN_LIB_INTERPRETER_ADJACENCY_H

#include "runtime/Graph/Graph.h"

#include <span>
#include <vector>

namespace gnn::reference {

struct InEdge {
  static constexpr int32_t kAddedLoop = -1;

  int32_t source = 0;
  /// The edge's row in edge tensors, or kAddedLoop.
  int32_t id = 0;
};

/// Each destination's incoming edges; copies of one edge are in the user's order. It shares no code
/// with the runtime's plans, which it is there to check.
class Adjacency {
public:
  /// Rejects an index that is out of range.
  explicit Adjacency(const runtime::EdgeList &list);

  Adjacency reversed() const;
  /// What gnn.self_loops gives.
  Adjacency withSelfLoops(double fill) const;
  /// What gnn.by_type, gnn.into_pairs and gnn.from_pairs give.
  Adjacency derived(runtime::Derivation::Kind kind) const;

  std::span<const InEdge> into(int64_t destination) const {
    return std::span(edges).subspan(offsets[destination],
                                    offsets[destination + 1] - offsets[destination]);
  }

  int64_t sourceCount = 0;
  int64_t destinationCount = 0;
  /// The rows of an edge tensor: the edges of the user's graph.
  int64_t edgeRows = 0;
  /// Every edge value of an added loop.
  double loopFill = 1;

private:
  std::vector<size_t> offsets;
  std::vector<InEdge> edges;
  std::optional<int64_t> typeCount;
  std::vector<int32_t> types;
};

} // namespace gnn::reference

#endif
