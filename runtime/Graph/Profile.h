#ifndef GNN_RUNTIME_GRAPH_PROFILE_H
#define GNN_RUNTIME_GRAPH_PROFILE_H

#include <array>
#include <cstdint>

namespace gnn::runtime {

/// The heights that tiles have, then those whose features a cache might hold.
inline constexpr std::array<int, 8> kProfiledWindowHeights = {16,  32,   64,    128,
                                                              256, 2048, 16384, 131072};

/// Per height in kProfiledWindowHeights, the distinct columns summed over all row windows.
/// Estimated from a fixed sample of (window, column) pairs when the graph is large.
using WindowColumns = std::array<int64_t, kProfiledWindowHeights.size()>;

/// All that the compiler knows of a graph.
struct Profile {
  int64_t destinations = 0;
  int64_t sources = 0;
  int64_t edges = 0;
  int64_t maxDegree = 0;
  /// The edges that repeat an earlier one.
  int64_t repeats = 0;
  WindowColumns windowColumns = {};
  /// With the rows in the clustered order.
  WindowColumns clusteredColumns = {};
  /// These are 0 for a graph without types. A pair is a node and a type that share an edge.
  int64_t types = 0;
  int64_t sourcePairs = 0;
  int64_t destinationPairs = 0;
};

} // namespace gnn::runtime

#endif
