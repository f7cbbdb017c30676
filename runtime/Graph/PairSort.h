#ifndef GNN_RUNTIME_GRAPH_PAIRSORT_H
#define GNN_RUNTIME_GRAPH_PAIRSORT_H

#include "runtime/Support/Memory.h"

#include <cstdint>

namespace gnn::runtime {

/// A stable sort of 32-bit pairs. A small one takes one allocation and one launch.
class PairSort {
public:
  /// The keys' bits beyond the low `bits` must be zero.
  PairSort(const Place &place, int64_t count, int bits, int64_t spareWords);

  /// Fill both before `run`, and ask for them again after it.
  uint32_t *keys() const { return static_cast<uint32_t *>(memory[current].data()); }
  int32_t *values() const { return static_cast<int32_t *>(memory[2 + current].data()); }
  void run();
  /// Words for the caller, which save it an allocation.
  const Buffer &spare() const { return memory.back(); }

private:
  Place place;
  uint32_t count;
  int bits;
  /// The blocks of a sort in one launch, or 0 if it takes several.
  int tiles;
  /// Two arrays of keys, two of values, the tiles' tallies, and the spare words.
  std::vector<Buffer> memory;
  int current = 0;
};

} // namespace gnn::runtime

#endif
