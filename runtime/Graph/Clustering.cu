#include "runtime/Graph/Communities.h"
#include "runtime/Graph/Orders.h"

#include <vector>

namespace gnn::runtime {
namespace {

/// The height of the windows by which orders are compared.
constexpr int kWindowHeight = 64;

/// Communities of nodes, then communities of those, and so on.
std::vector<Communities> findLevels(const Place &place, const Adjacency &graph) {
  std::vector<Communities> levels;
  Links links = Links::sample(place, graph);
  int64_t first = 64;
  for (int64_t resolution = first; resolution >= 1; resolution /= 4) {
    if (!levels.empty())
      links = links.contract(place, levels.back().ofNode, levels.back().count);
    levels.push_back(findCommunities(place, links, resolution, levels.empty() ? 16 : 10));
  }
  return levels;
}

/// Each node's place when they are sorted by their communities' ranks.
Array<int32_t> rankNodes(const Place &place, const Communities &level,
                         const Array<int32_t> &communityRankArray) {
  const int32_t *communities = level.ofNode.data();
  const int32_t *communityRanks = communityRankArray.data();
  auto keys = tabulate<uint64_t>(place, level.ofNode.size(), [=] GNN_ANYWHERE(int64_t node) {
    return static_cast<uint64_t>(communityRanks[communities[node]]);
  });
  Array<int32_t> nodes = indicesBelow(place, keys.size());
  sortPairs(place, keys, nodes, bitsFor(level.count));
  return positionsIn(place, nodes);
}

/// Rows by the rank of their community, then by falling degree. Empty rows go last.
Array<int32_t> sortRows(const Place &place, AdjacencyView graph, const int32_t *communities,
                        const Array<int32_t> &rankArray) {
  const int32_t *ranks = rankArray.data();
  int64_t rankCount = rankArray.size();
  auto keys = tabulate<uint64_t>(place, graph.rowCount, [=] GNN_ANYWHERE(int64_t row) {
    uint64_t rank = graph.degree(row) ? ranks[communities[row]] : rankCount;
    return rank << 31 | (rank % 2 ? graph.degree(row) : INT32_MAX - graph.degree(row));
  });
  Array<int32_t> rows = indicesBelow(place, graph.rowCount);
  sortPairs(place, keys, rows, bitsFor(rankCount + 1) + 31);
  return rows;
}

} // namespace

Array<int32_t> clusteredOrder(const Place &place, const Adjacency &graph) {
  if (graph.edgeCount() == 0)
    return indicesBelow(place, graph.rowCount());
  std::vector<Communities> levels = findLevels(place, graph);
  std::vector<Array<int32_t>> ranks(levels.size());
  ranks.back() = indicesBelow(place, levels.back().count);
  for (size_t level = levels.size() - 1; level > 0; --level)
    ranks[level - 1] = rankNodes(place, levels[level], ranks[level]);

  Array<int32_t> best;
  int64_t fewestColumns = INT64_MAX;
  Array<int32_t> communityArray = indicesBelow(place, graph.rowCount());
  int32_t *communities = communityArray.data();
  for (size_t level = 0; level < levels.size(); ++level) {
    const int32_t *parents = levels[level].ofNode.data();
    forEach(place, graph.rowCount(),
            [=] GNN_ANYWHERE(int64_t row) { communities[row] = parents[communities[row]]; });
    Array<int32_t> order = sortRows(place, graph.view(), communities, ranks[level]);
    int64_t columns = countWindowColumns(place, graph, order, kWindowHeight, graph.edgeCount());
    if (columns < fewestColumns) {
      best = order;
      fewestColumns = columns;
    }
  }
  return best;
}

} // namespace gnn::runtime
