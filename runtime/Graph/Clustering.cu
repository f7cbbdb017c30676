#include "runtime/Graph/Communities.h"
#include "runtime/Graph/Orders.h"

#include <array>
#include <span>

namespace gnn::runtime {
namespace {

struct Level {
  int resolution;
  /// Rounds in which the last level's communities move as wholes.
  int mergingRounds;
  /// Rounds in which single nodes then move, which undoes the last level's mistakes.
  int nodeRounds;
};

constexpr std::array<Level, 5> kLevels = {
    {{64, 0, 16}, {64, 8, 4}, {16, 8, 2}, {4, 8, 2}, {1, 8, 0}}};
constexpr int kLevelCount = kLevels.size();

/// The height of the windows by which candidate orders are judged.
constexpr int kWindowHeight = 64;

using LevelLabels = std::array<Communities, kLevelCount>;

/// Each node's community at every level, finest first.
LevelLabels findCommunities(const Place &place, const Adjacency &graph) {
  Links links = Links::sample(place, graph);
  LevelLabels found;
  for (int i = 0; i < kLevelCount; ++i) {
    Level level = kLevels[i];
    Array<int32_t> labels = indicesBelow(place, links.nodeCount());
    if (i > 0) {
      const Communities &last = found[i - 1];
      Communities merged =
          propagateLabels(place, links.contract(place, last.labels, last.count),
                          indicesBelow(place, last.count), level.resolution, level.mergingRounds);
      const int32_t *parts = last.labels.data();
      const int32_t *wholes = merged.labels.data();
      labels = tabulate<int32_t>(place, links.nodeCount(),
                                 [=] GNN_ANYWHERE(int64_t node) { return wholes[parts[node]]; });
      found[i] = {labels, merged.count};
    }
    if (level.nodeRounds > 0)
      found[i] = propagateLabels(place, links, labels, level.resolution, level.nodeRounds);
  }
  return found;
}

/// The levels with each of the finest communities kept whole: it goes where its last node went.
/// On a mesh, moving single nodes only frays them.
LevelLabels keepFinestWhole(const Place &place, LevelLabels levels) {
  int64_t nodeCount = levels[0].labels.size();
  const int32_t *finest = levels[0].labels.data();
  Array<int32_t> lastNodeArray = filled(place, levels[0].count, 0);
  int32_t *lastNodes = lastNodeArray.data();
  forEach(place, nodeCount, [=] GNN_ANYWHERE(int64_t node) {
    raiseTo(&lastNodes[finest[node]], static_cast<int32_t>(node));
  });
  for (Communities &level : std::span(levels).subspan(1)) {
    const int32_t *labels = level.labels.data();
    level.labels = tabulate<int32_t>(place, nodeCount, [=] GNN_ANYWHERE(int64_t node) {
      return labels[lastNodes[finest[node]]];
    });
  }
  return levels;
}

/// The rows by their communities, coarsest first.
Array<int32_t> sortByCommunity(const Place &place, int64_t rowCount, const LevelLabels &levels) {
  Array<int32_t> sorted = indicesBelow(place, rowCount);
  for (const Communities &level : levels) {
    const int32_t *rows = sorted.data();
    const int32_t *labels = level.labels.data();
    auto keys = tabulate<uint64_t>(place, rowCount, [=] GNN_ANYWHERE(int64_t position) {
      return static_cast<uint64_t>(labels[rows[position]]);
    });
    sortPairs(place, keys, sorted, bitsFor(level.count));
  }
  return sorted;
}

/// The stretch of the sorted rows that a community fills.
struct alignas(8) Stretch {
  int32_t first;
  int32_t size;
};

/// For each level, and above them one that holds everything, the stretch around each position.
/// A community that spreads over several coarser ones has a stretch in each.
Array<Stretch> findStretches(const Place &place, const Array<int32_t> &sorted,
                             const LevelLabels &levels) {
  int64_t rowCount = sorted.size();
  const int32_t *rows = sorted.data();
  Array<Stretch> result =
      filled(place, (kLevelCount + 1) * rowCount, Stretch{0, static_cast<int32_t>(rowCount)});
  for (int level = kLevelCount - 1; level >= 0; --level) {
    const int32_t *labels = levels[level].labels.data();
    Stretch *stretches = result.data() + level * rowCount;
    forEach(place, rowCount, [=] GNN_ANYWHERE(int64_t position) {
      Stretch outer = stretches[rowCount + position];
      int32_t own = labels[rows[position]];
      auto firstFrom = [&](int32_t label) {
        return firstWhere(outer.size,
                          [&](int64_t i) { return labels[rows[outer.first + i]] >= label; });
      };
      int32_t first = firstFrom(own);
      stretches[position] = {outer.first + first, firstFrom(own + 1) - first};
    });
  }
  return result;
}

constexpr int kDegreeBits = 16;
constexpr int64_t kLastDegreeKey = (1 << kDegreeBits) - 1;

/// Degrees fall in one stretch and rise in the next, so that a window across both holds like rows.
GNN_ANYWHERE uint64_t zigzagKey(int64_t degree, int32_t stretch) {
  int64_t key = degree < kLastDegreeKey ? degree : kLastDegreeKey;
  return stretch % 2 ? key : kLastDegreeKey - key;
}

/// Degrees fall in steps of half an octave, within which the finer communities stay together.
GNN_ANYWHERE uint64_t steppedKey(int64_t degree) {
  uint64_t key = kLastDegreeKey;
  for (int64_t square = degree * degree; square > 1; square /= 2)
    --key;
  return key;
}

/// Long rows share more columns with each other than with the short rows of a small community. So
/// each row rises to the first community with `reach` rows for each of its edges, and there goes
/// before the rows that stayed below. Empty rows go last.
Array<int32_t> raiseLongRows(const Place &place, AdjacencyView graph, const Array<int32_t> &sorted,
                             const Array<Stretch> &stretchArray, int64_t reach) {
  constexpr int kLevelBits = 3;
  static_assert(kLevelCount < 1 << kLevelBits);
  int64_t rowCount = graph.rowCount;
  const int32_t *rows = sorted.data();
  const Stretch *stretches = stretchArray.data();
  Offsets finest = offsetsOf(place, rowCount, [=] GNN_ANYWHERE(int64_t position) {
    return stretches[position].first == position;
  });
  const int32_t *finestBefore = finest.data();
  auto keys = tabulate<uint64_t>(place, rowCount, [=] GNN_ANYWHERE(int64_t position) -> uint64_t {
    int64_t degree = graph.degree(rows[position]);
    if (degree == 0)
      return static_cast<uint64_t>(rowCount) << (kLevelBits + kDegreeBits);
    int level = 0;
    while (level < kLevelCount && stretches[level * rowCount + position].size < reach * degree)
      ++level;
    uint64_t first = stretches[level * rowCount + position].first;
    return (first << kLevelBits | (kLevelCount - level)) << kDegreeBits |
           (level == 0 ? zigzagKey(degree, finestBefore[first]) : steppedKey(degree));
  });
  auto order = tabulate<int32_t>(place, rowCount,
                                 [=] GNN_ANYWHERE(int64_t position) { return rows[position]; });
  sortPairs(place, keys, order, bitsFor(rowCount + 1) + kLevelBits + kDegreeBits);
  return order;
}

/// Clusters the graph without the nodes that have no edge, and puts those last.
Array<int32_t> clusterLinkedNodes(const Place &place, const Adjacency &adjacency) {
  AdjacencyView graph = adjacency.view();
  int64_t edgeCount = adjacency.edgeCount();
  bool square = adjacency.columnCount == graph.rowCount;
  auto linkedArray = tabulate<int32_t>(
      place, graph.rowCount, [=] GNN_ANYWHERE(int64_t row) { return graph.degree(row) > 0; });
  int32_t *linked = linkedArray.data();
  if (square)
    forEach(place, edgeCount,
            [=] GNN_ANYWHERE(int64_t edge) { raiseTo(&linked[graph.columns[edge]], 1); });
  Offsets numbers =
      offsetsOf(place, graph.rowCount, [=] GNN_ANYWHERE(int64_t row) { return linked[row]; });
  const int32_t *linkedBefore = numbers.data();
  int32_t count = numbers.total;

  Array<int32_t> rowArray(place, graph.rowCount);
  int32_t *rows = rowArray.data();
  forEach(place, graph.rowCount, [=] GNN_ANYWHERE(int64_t row) {
    rows[linked[row] ? linkedBefore[row] : count + row - linkedBefore[row]] =
        static_cast<int32_t>(row);
  });
  Adjacency packed;
  packed.columnCount = square ? count : adjacency.columnCount;
  packed.offsets = tabulate<int32_t>(place, count + 1, [=] GNN_ANYWHERE(int64_t node) {
    return graph.offsets[node < count ? rows[node] : graph.rowCount];
  });
  packed.columns = tabulate<int32_t>(place, edgeCount, [=] GNN_ANYWHERE(int64_t edge) {
    return square ? linkedBefore[graph.columns[edge]] : graph.columns[edge];
  });
  Array<int32_t> packedOrder = clusteredOrder(place, packed);
  const int32_t *order = packedOrder.data();
  return tabulate<int32_t>(place, graph.rowCount, [=] GNN_ANYWHERE(int64_t position) {
    return rows[position < count ? order[position] : position];
  });
}

} // namespace

Array<int32_t> clusteredOrder(const Place &place, const Adjacency &graph) {
  if (graph.edgeCount() == 0)
    return indicesBelow(place, graph.rowCount());
  // Every round visits every node, and here at least half of them have no edge.
  if (4 * graph.edgeCount() < graph.rowCount())
    return clusterLinkedNodes(place, graph);
  LevelLabels levels = findCommunities(place, graph);

  Array<int32_t> best;
  int64_t columnsToBeat = INT64_MAX;
  auto tryReaches = [&](const LevelLabels &labels, std::initializer_list<int> reaches) {
    Array<int32_t> sorted = sortByCommunity(place, graph.rowCount(), labels);
    Array<Stretch> stretches = findStretches(place, sorted, labels);
    for (int reach : reaches) {
      Array<int32_t> order = raiseLongRows(place, graph.view(), sorted, stretches, reach);
      int64_t columns = countWindowColumns(place, graph, order, kWindowHeight, graph.edgeCount());
      if (columns < columnsToBeat) {
        best = order;
        // A longer reach scatters communities, so it must gain more than the estimate's error.
        columnsToBeat = columns - columns / 200;
      }
    }
  };
  tryReaches(keepFinestWhole(place, levels), {0});
  tryReaches(levels, {0, 1, 4, 16});
  return best;
}

} // namespace gnn::runtime
