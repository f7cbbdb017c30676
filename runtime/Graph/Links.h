#ifndef GNN_RUNTIME_GRAPH_LINKS_H
#define GNN_RUNTIME_GRAPH_LINKS_H

#include "runtime/Graph/Adjacency.h"
#include "runtime/Graph/Hashing.h"

namespace gnn::runtime {

/// Sums weights by node and label, in a small hash table per node.
struct Tally {
  struct alignas(8) Slot {
    uint32_t label = kVacant<uint32_t>;
    int32_t weight = 0;
  };
  static constexpr int64_t kSlotsPerLink = 2;
  /// In 32-bit fixed point. Multiplying by it spreads runs of labels evenly.
  static constexpr uint32_t kGoldenRatio = 0x9E3779B9;

  /// A node has room for as many labels as `starts` gives it links.
  GNN_ANYWHERE void add(int32_t node, uint32_t label, int32_t weight) const {
    Slot *table = slots + kSlotsPerLink * starts[node];
    uint64_t size = kSlotsPerLink * (starts[node + 1] - starts[node]);
    uint64_t slot = uint64_t{label * kGoldenRatio} * size >> 32;
    while (!claim(&table[slot].label, label))
      slot = slot + 1 < size ? slot + 1 : 0;
    addTo(&table[slot].weight, weight);
  }

  const int32_t *starts;
  Slot *slots;
};

/// The weighted, symmetric graph that clustering works on. It has no loops or repeated links.
struct Links {
  /// A sample of each row's edges, with their reverses. The first nodes are the rows; if the graph
  /// isn't square, its columns follow.
  static Links sample(const Place &place, const Adjacency &graph);
  /// The graph between clusters, given each node's.
  Links contract(const Place &place, const Array<int32_t> &clusters, int64_t clusterCount) const;

  int64_t nodeCount() const { return volumes.size(); }
  int64_t linkCount() const { return nodes.size(); }

  /// Where each node's links start. Their order within a node is arbitrary.
  Array<int32_t> starts;
  Array<int32_t> nodes;
  Array<int32_t> neighbours;
  Array<int32_t> weights;
  /// The weight of each node's links, with those that contraction has hidden inside it.
  Array<int32_t> volumes;
  int64_t totalVolume = 0;
};

} // namespace gnn::runtime

#endif
