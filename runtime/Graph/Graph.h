#ifndef GNN_RUNTIME_GRAPH_GRAPH_H
#define GNN_RUNTIME_GRAPH_GRAPH_H

#include "runtime/Graph/Plan.h"
#include "runtime/Graph/Profile.h"
#include "runtime/Graph/Types.h"
#include "runtime/Support/Tensor.h"

#include <memory>
#include <vector>

namespace gnn::runtime {

/// A graph's edges in the user's order, on the host.
struct EdgeList {
  GraphSize size() const { return {sourceCount, destinationCount, std::ssize(sources), typeCount}; }

  int64_t sourceCount = 0;
  int64_t destinationCount = 0;
  std::vector<int32_t> sources;
  std::vector<int32_t> destinations;
  /// Unset if the edges have no types.
  std::optional<int64_t> typeCount = {};
  std::vector<int32_t> types = {};
};

/// How much work a graph's plans are worth.
enum class Effort : uint8_t {
  Full,
  /// For edges that are used once. Making the graph, its transpose, and its `csr` plans and
  /// `gather` plans in the given order only enqueues. On a GPU, a bad index makes every result
  /// NaN, and is reported later.
  Quick
};

struct QuickEdges;

/// An immutable directed multigraph, with its profile and plans. It is safe to share between
/// threads. It copies the arrays that it is made from, and rejects any index that is out of range.
/// Every `place` given to a method must be on the graph's device; each may synchronize its stream,
/// except as Effort says.
class Graph {
public:
  /// Row i lists the nodes that send to i. Both arrays are int32 or int64, and live at `place`.
  static std::shared_ptr<Graph> fromCsr(const Place &place, const TensorView &indptr,
                                        const TensorView &indices, int64_t sourceCount);
  /// Edge e runs from `sources[e]` to `destinations[e]`. Arrays as in fromCsr.
  static std::shared_ptr<Graph> fromEdges(const Place &place, const TensorView &sources,
                                          const TensorView &destinations, int64_t sourceCount,
                                          int64_t destinationCount, Effort effort = Effort::Full,
                                          std::optional<EdgeTypes> types = {});
  /// The same, with a type for each edge. It waits for every index to be checked.
  static std::shared_ptr<Graph> fromTypedEdges(const Place &place, const TensorView &sources,
                                               const TensorView &destinations,
                                               const TensorView &types, const GraphSize &size,
                                               Effort effort);
  static std::shared_ptr<Graph> fromQuickEdges(const Place &place, const QuickEdges &edges);
  /// Copies host edges to `place`.
  static std::shared_ptr<Graph> fromEdgeList(const Place &place, const EdgeList &edges,
                                             Effort effort = Effort::Full);
  /// A new graph with every edge reversed. Edge tensors keep this graph's order.
  std::shared_ptr<Graph> transposed(const Place &place) const;
  ~Graph();

  /// A GPU's ordinal, or Place::kHost.
  int device() const;
  int64_t sourceCount() const;
  int64_t destinationCount() const;
  int64_t edgeCount() const;
  GraphSize size() const { return {sourceCount(), destinationCount(), edgeCount(), typeCount()}; }
  bool isQuick() const;
  /// Null if the edges have none.
  const EdgeTypes *types() const;
  /// Made once, and kept as long as this graph. Rejects a graph without types.
  const Graph &derived(const Place &place, Derivation step) const;

  /// Waits for a quick graph's indices to be checked, and rejects the first bad one.
  void check(const Place &place) const;
  /// Null unless the graph is quick.
  const QuickEdges *quickEdges() const;

  /// Writes the edges, in the order that they were given, to two int64 vectors at `place`.
  void copyEdges(const Place &place, const TensorView &sources,
                 const TensorView &destinations) const;
  /// Enqueues a comparison with a quick graph's edges. Any difference then counts as a bad index.
  void expectEdges(const Place &place, const TensorView &sources,
                   const TensorView &destinations) const;
  EdgeList edgeList(const Place &place) const;
  /// Computed once.
  Profile profile(const Place &place) const;
  /// Built once per format. Any stream may use it, after its `completion` if it has one.
  std::shared_ptr<const Plan> plan(const Place &place, const PlanFormat &format) const;
  /// The memory that its plans, row orders and derived graphs hold, beyond its own arrays.
  size_t planBytes() const;
  /// Frees the plans that nothing else holds, except those in `kept`. They can be built again.
  void releaseIdlePlans(std::span<const PlanFormat> kept = {}) const;

private:
  std::optional<int64_t> typeCount() const;

  struct State;
  explicit Graph(std::unique_ptr<State> state);
  std::unique_ptr<State> state;
};

} // namespace gnn::runtime

#endif
