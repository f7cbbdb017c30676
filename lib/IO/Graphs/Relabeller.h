#ifndef GNN_LIB_IO_GRAPHS_RELABELLER_H
#define GNN_LIB_IO_GRAPHS_RELABELLER_H

#include "runtime/Graph/Graph.h"

#include <string>
#include <vector>

namespace gnn::io {

/// Numbers textual ids as they first appear. A look-up mostly waits for memory, so they are made in
/// batches, whose waits overlap.
class Relabeller {
public:
  /// Call it for an edge's source and then its destination, and then append the edge to `edges`.
  /// Returns a placeholder for the node's number, which a later call or `finish` overwrites.
  int32_t numberLater(std::string_view label, runtime::EdgeList &edges);
  /// Returns each node's label.
  std::vector<std::string> finish(runtime::EdgeList &edges);

private:
  struct Slot {
    uint32_t hash = 0;
    int32_t number = -1;
  };
  struct Waiting {
    std::string_view labelIn(const std::string &text) const { return {&text[start], size}; }

    size_t start;
    size_t size;
    uint32_t hash;
  };
  /// Even, so that a full batch holds whole edges.
  static constexpr size_t kBatchSize = 128;

  void numberBatch(runtime::EdgeList &edges);
  int32_t numberOf(std::string_view label, uint32_t hash);
  void growSlots();

  std::vector<std::string> labels;
  /// Open addressing, at most half full. With 2 million names this is twice as fast as
  /// llvm::StringMap, and eight times as fast as std::unordered_map.
  std::vector<Slot> slots = std::vector<Slot>(4 * kBatchSize);
  std::vector<Waiting> batch;
  std::string batchText;
};

} // namespace gnn::io

#endif
