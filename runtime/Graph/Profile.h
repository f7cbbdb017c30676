#ifndef GNN_RUNTIME_GRAPH_PROFILE_H
#define GNN_RUNTIME_GRAPH_PROFILE_H

#include <array>
#include <cstdint>

namespace gnn::runtime {

inline constexpr std::array<int, 4> kProfiledWindowHeights = {16, 32, 64, 128};

/// All that the compiler knows of a graph.
struct Profile {
  int64_t destinations = 0;
  int64_t sources = 0;
  int64_t edges = 0;
  int64_t maxDegree = 0;
  /// Per height in kProfiledWindowHeights, the distinct columns summed over all row windows.
  /// Estimated from a fixed sample of windows when the graph is large.
  std::array<int64_t, kProfiledWindowHeights.size()> windowColumns = {};
};

} // namespace gnn::runtime

#endif
