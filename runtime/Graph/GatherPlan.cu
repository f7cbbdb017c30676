#include "runtime/Graph/Planners.h"

#include "runtime/Graph/BlockOrder.h"
#include "runtime/Support/Error.h"

namespace gnn::runtime {
namespace {

/// How a row is cut: into parts that each fit a block, and each part among a team of groups.
struct Cut {
  GNN_ANYWHERE Cut(int32_t degree, GatherFormat format)
      : parts(degree > format.split ? divideRoundingUp(degree, format.split) : 1) {
    int32_t pieces = divideRoundingUp(divideRoundingUp(degree, parts), format.piece);
    while (team < pieces && team < format.groups)
      team *= 2;
    pieceEdges = divideRoundingUp(degree, parts * team);
  }

  /// Larger teams sort first, which aligns each within a block. Then longer pieces do, in steps
  /// of about a quarter, so that a warp's groups finish together but near rows stay near.
  GNN_ANYWHERE uint32_t sortKey() const {
    uint32_t teamRank = 0;
    for (int32_t size = team; size > 1; size /= 2)
      ++teamRank;
    uint32_t octave = 0;
    uint32_t length = pieceEdges;
    for (; length >= 8; length /= 2)
      ++octave;
    return (1U << kSortKeyBits) - 1 - (teamRank << 7 | (octave * 4 + length));
  }

  static constexpr int kSortKeyBits = 11;

  int32_t parts;
  int32_t team = 1;
  int32_t pieceEdges = 0;
};

Array<int32_t> sortWithinSpans(const Place &place, AdjacencyView graph, const int32_t *order,
                               GatherFormat format) {
  auto keys = tabulate<uint64_t>(place, graph.rowCount, [=] GNN_ANYWHERE(int64_t position) {
    return static_cast<uint64_t>(position / format.sortSpan) << Cut::kSortKeyBits |
           Cut(graph.degree(order[position]), format).sortKey();
  });
  auto rows = tabulate<int32_t>(place, graph.rowCount,
                                [=] GNN_ANYWHERE(int64_t position) { return order[position]; });
  sortPairs(place, keys, rows, bitsFor(graph.rowCount / format.sortSpan + 1) + Cut::kSortKeyBits);
  return rows;
}

void markBlocksWithTeams(const Place &place, const Array<Item> &itemArray, int32_t groups) {
  Item *items = itemArray.data();
  forEach(place, itemArray.size() / groups, [=] GNN_ANYWHERE(int64_t block) {
    Item *first = items + block * groups;
    if (first->team > 2)
      for (int32_t group = 0; group < groups; ++group)
        first[group].team |= 1;
  });
}

Array<Item> inBlockOrder(const Place &place, const Array<Item> &itemArray, int32_t groups) {
  // About how many groups a large GPU runs together.
  constexpr int64_t kGroupsAtOnce = 16384;
  // Starting and storing a row takes as long as this many edges.
  constexpr int32_t kRowEdges = 8;
  const Item *items = itemArray.data();
  Offsets times = offsetsOf(place, itemArray.size() / groups, [=] GNN_ANYWHERE(int64_t block) {
    int32_t longest = 0;
    for (int64_t index = block * groups; index < (block + 1) * groups; ++index)
      longest = std::max(longest, items[index].end - items[index].begin);
    return 1 + longest / kRowEdges;
  });
  Array<int32_t> orderArray = orderBlocks(place, times, kGroupsAtOnce / groups);
  const int32_t *order = orderArray.data();
  return tabulate<Item>(place, itemArray.size(), [=] GNN_ANYWHERE(int64_t index) {
    return items[int64_t{order[index / groups]} * groups + index % groups];
  });
}

} // namespace

Plan planGather(const Place &place, const Adjacency &adjacency, const Array<int32_t> &order,
                const GatherFormat &gatherFormat) {
  AdjacencyView graph = adjacency.view();
  GatherFormat format = gatherFormat;
  int64_t rowCount = graph.rowCount;
  int64_t spanCount = divideRoundingUp<int64_t>(rowCount, format.sortSpan);
  int64_t mostItems = rowCount + spanCount * format.groups +
                      4 * (adjacency.edgeCount() / std::min(format.piece, format.split));
  if (mostItems > kMostElements)
    reject("the graph is too large for a gather with pieces of ", format.piece,
           " edges and a sort span of ", format.sortSpan);

  Array<int32_t> sorted = sortWithinSpans(place, graph, order.data(), format);
  const int32_t *rows = sorted.data();
  auto cutAt = [=] GNN_ANYWHERE(int64_t position) {
    return Cut(graph.degree(rows[position]), format);
  };
  Offsets rowItems = offsetsOf(place, rowCount, [=] GNN_ANYWHERE(int64_t position) {
    Cut cut = cutAt(position);
    return cut.parts * cut.team;
  });
  Offsets rowPartials = offsetsOf(place, rowCount, [=] GNN_ANYWHERE(int64_t position) {
    int32_t parts = cutAt(position).parts;
    return parts > 1 ? parts : 0;
  });
  Offsets rowSplits = offsetsOf(
      place, rowCount, [=] GNN_ANYWHERE(int64_t position) { return cutAt(position).parts > 1; });
  const int32_t *itemsBefore = rowItems.data();
  const int32_t *partialsBefore = rowPartials.data();
  const int32_t *splitsBefore = rowSplits.data();
  // Each span starts a block, so that no team straddles two.
  Offsets spanItems = offsetsOf(place, spanCount, [=] GNN_ANYWHERE(int64_t span) {
    int64_t end = std::min((span + 1) * format.sortSpan, rowCount);
    int32_t count = itemsBefore[end] - itemsBefore[span * format.sortSpan];
    return divideRoundingUp(count, format.groups) * format.groups;
  });
  const int32_t *spanStarts = spanItems.data();

  Array<Item> itemArray = filled(place, spanItems.total, Item{});
  Array<SplitRow> splitArray(place, rowSplits.total);
  auto partialRows = tabulate<int32_t>(place, rowPartials.total, [=] GNN_ANYWHERE(int64_t partial) {
    return rows[runOf(partialsBefore, rowCount, partial)];
  });
  Item *items = itemArray.data();
  SplitRow *splitRows = splitArray.data();
  forEach(place, rowItems.total, [=] GNN_ANYWHERE(int64_t index) {
    int32_t position = runOf(itemsBefore, rowCount, index);
    int32_t row = rows[position];
    Cut cut = cutAt(position);
    int32_t piece = static_cast<int32_t>(index) - itemsBefore[position];
    auto edgeAt = [&](int64_t boundary) {
      return graph.offsets[row] +
             static_cast<int32_t>(std::min<int64_t>(boundary * cut.pieceEdges, graph.degree(row)));
    };
    int64_t span = position / format.sortSpan;
    items[spanStarts[span] + index - itemsBefore[span * format.sortSpan]] = {
        cut.parts > 1 ? ~(partialsBefore[position] + piece / cut.team) : row, edgeAt(piece),
        edgeAt(piece + 1), piece % cut.team == 0 ? 2 * cut.team : 0};
    if (cut.parts > 1 && piece == 0)
      splitRows[splitsBefore[position]] = {row, partialsBefore[position], cut.parts, 1};
  });
  markBlocksWithTeams(place, itemArray, format.groups);

  return {{{"items", inBlockOrder(place, itemArray, format.groups).buffer()},
           {"columns", adjacency.columns.buffer()},
           {"edge_ids", adjacency.edgeIds.buffer()},
           {"partial_rows", partialRows.buffer()},
           {"split_rows", splitArray.buffer()}},
          {{"items", spanItems.total},
           {"split_rows", rowSplits.total},
           {"partials", rowPartials.total},
           {"edge_ids", adjacency.edgeIds.size()}}};
}

} // namespace gnn::runtime
