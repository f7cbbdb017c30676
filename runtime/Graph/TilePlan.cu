#include "runtime/Graph/TileColumns.h"

#include <cuda/std/bit>

namespace gnn::runtime {
namespace {

/// The words that hold a tile's bits: each band of 16 rows has one per lane for every 64 columns.
GNN_ANYWHERE int64_t wordsPerTile(int32_t rows, int32_t columns) {
  return int64_t{rows} / 16 * divideRoundingUp(columns, 64) * 32;
}

/// An edge's bit, placed where mma's A fragment wants it: register j is bits j and 16 + j.
struct Bit {
  /// Negative if the edge is left to the gather.
  int64_t word = -1;
  uint32_t mask = 0;
};

/// Which of each row's columns have an edge, as a nibble per group of four.
struct Nibbles {
  GNN_ANYWHERE uint32_t *wordOf(int64_t tile, int32_t row, int32_t column) const {
    return words + (tile * format.rows + row) * (format.columns / 32) + column / 32;
  }
  GNN_ANYWHERE uint32_t at(int64_t tile, int32_t row, int32_t group) const {
    return *wordOf(tile, row, group * 4) >> (group % 8 * 4) & 15;
  }

  uint32_t *words;
  TileFormat format;
};

/// The two columns that a 2:4 group keeps, as mma.sp's metadata: its first two edges, with
/// columns 0 and 3 standing in for missing ones.
GNN_ANYWHERE uint32_t patternOf(uint32_t nibble) {
  uint32_t first = nibble & 7 ? cuda::std::countr_zero(nibble) : 0;
  uint32_t second = cuda::std::countr_zero((nibble | 8) >> (first + 1)) + first + 1;
  return first | second << 2;
}

struct BitFinder {
  GNN_ANYWHERE int32_t keptColumns() const { return format.columns >> format.sparse; }

  GNN_ANYWHERE Bit operator()(int64_t edge) const {
    auto [tile, row, column] = columns.spotOf(edge);
    if (tile < 0)
      return {};
    if (format.sparse) {
      uint32_t pattern = patternOf(nibbles.at(tile, row, column / 4));
      uint32_t member = column % 4;
      if (member != (pattern & 3) && member != pattern >> 2)
        return {};
      column = column / 4 * 2 + (member == pattern >> 2);
    }
    int32_t band = row / 16 * divideRoundingUp(keptColumns(), 64) + column / 64;
    int32_t word = band * 32 + row % 8 * 4 + column % 8 / 2;
    return {tile * wordsPerTile(format.rows, keptColumns()) + word,
            1U << (column % 64 / 8 * 2 + row % 16 / 8 + column % 2 * 16)};
  }

  TileColumnsView columns;
  Nibbles nibbles;
  TileFormat format;
};

/// Lane `4 * row + 2 * s + h` of a band's word describes columns `32 * s + 16 * h` on, for that
/// row in its low half and for the row 8 below in its high half.
Array<uint32_t> findPatterns(const Place &place, BitFinder finder, int64_t edgeCount,
                             int64_t tileCount) {
  forEach(place, edgeCount, [=] GNN_ANYWHERE(int64_t edge) {
    TileSpot spot = finder.columns.spotOf(edge);
    if (spot.tile >= 0)
      setBits(finder.nibbles.wordOf(spot.tile, spot.row, spot.column), 1U << spot.column % 32);
  });
  TileFormat format = finder.format;
  int64_t tileWords = wordsPerTile(format.rows, format.columns);
  return tabulate<uint32_t>(place, tileCount * tileWords, [=] GNN_ANYWHERE(int64_t index) {
    auto word = static_cast<int32_t>(index % tileWords);
    int32_t wordsPerLane = divideRoundingUp(format.columns, 64);
    int32_t row = word / 32 / wordsPerLane * 16 + word % 32 / 4;
    int32_t firstGroup = (word / 32 % wordsPerLane * 16 + word % 4 * 4) % (format.columns / 4);
    uint32_t patterns = 0;
    for (int32_t i = 0; i < 8; ++i)
      patterns |=
          patternOf(finder.nibbles.at(index / tileWords, row + i / 4 * 8, firstGroup + i % 4))
          << (i * 4);
    return patterns;
  });
}

/// Finds a sorted edge in the graph.
struct EdgeFinder {
  GNN_ANYWHERE int32_t operator()(int64_t edge) const {
    int64_t position = (int64_t{edges.window(edge)} << edges.rowBits) + edges.row(edge);
    return graph.offsets[rows[position]] + origins[edge] - edgesBefore[position];
  }

  AdjacencyView graph;
  WindowKeysView edges;
  const int32_t *rows;
  const int32_t *edgesBefore;
  const int32_t *origins;
};

void addBitEdges(const Place &place, BitFinder bitOf, EdgeFinder edgeOf, int64_t edgeCount,
                 const Array<uint32_t> &bitmapArray, Plan &plan) {
  const uint32_t *bitmaps = bitmapArray.data();
  Offsets wordEdges = offsetsOf(place, bitmapArray.size(), [=] GNN_ANYWHERE(int64_t word) {
    return cuda::std::popcount(bitmaps[word]);
  });
  Array<int32_t> idArray(place, wordEdges.total);
  const int32_t *edgesBefore = wordEdges.data();
  int32_t *ids = idArray.data();
  forEach(place, edgeCount, [=] GNN_ANYWHERE(int64_t edge) {
    if (Bit bit = bitOf(edge); bit.word >= 0)
      ids[edgesBefore[bit.word] + cuda::std::popcount(bitmaps[bit.word] & (bit.mask - 1))] =
          edgeOf.graph.idOf(edgeOf(edge));
  });
  plan.counts["tile_edges"] = wordEdges.total;
  plan.arrays["word_edges"] = wordEdges.starts.buffer();
  plan.arrays["bit_edge_ids"] = idArray.buffer();
}

/// Adds the edges that no tile holds, as CSR over the windows' rows, and returns its offsets.
Array<int32_t> addRest(const Place &place, BitFinder bitOf, EdgeFinder edgeOf,
                       const WindowKeys &sorted, Plan &plan) {
  int64_t edgeCount = sorted.keys.size();
  Array<int32_t> leftArray = filled(place, edgeCount + 1, 0);
  int32_t *leftBefore = leftArray.data();
  forEach(place, edgeCount, [=] GNN_ANYWHERE(int64_t edge) {
    leftBefore[edgeOf.origins[edge]] = bitOf(edge).word < 0;
  });
  exclusiveSum(place, leftArray);

  Array<int32_t> columnArray(place, read(place, leftBefore + edgeCount));
  Array<int32_t> idArray(place, bitOf.format.weighted ? columnArray.size() : 0);
  int32_t *columns = columnArray.data();
  int32_t *ids = idArray.data();
  forEach(place, edgeCount, [=] GNN_ANYWHERE(int64_t edge) {
    const int32_t *left = leftBefore + edgeOf.origins[edge];
    if (left[0] == left[1])
      return;
    columns[left[0]] = edgeOf.edges.column(edge);
    if (ids)
      ids[left[0]] = edgeOf.graph.idOf(edgeOf(edge));
  });
  auto offsets =
      tabulate<int32_t>(place, sorted.rowEdges.starts.size(), [=] GNN_ANYWHERE(int64_t position) {
        return leftBefore[edgeOf.edgesBefore[position]];
      });
  plan.arrays["rest_offsets"] = offsets.buffer();
  plan.arrays["rest_columns"] = columnArray.buffer();
  plan.arrays["rest_edge_ids"] = idArray.buffer();
  return offsets;
}

} // namespace

Plan planTiles(const Place &place, const Adjacency &graph, const Array<int32_t> &orderArray,
               const TileFormat &format) {
  int64_t rowCount = graph.rowCount();
  int64_t edgeCount = graph.edgeCount();
  int64_t windowCount = divideRoundingUp<int64_t>(rowCount, format.rows);
  const int32_t *order = orderArray.data();
  auto rows = tabulate<int32_t>(place, windowCount * format.rows, [=] GNN_ANYWHERE(int64_t slot) {
    return slot < rowCount ? order[slot] : -1;
  });
  bool isHybrid = format.minEdges > 1 || format.sparse;
  WindowKeys sorted(place, graph, rows, format.rows, isHybrid || format.weighted);
  TileColumns columns = condenseColumns(place, sorted, format);
  int64_t tileCount = columns.windowTiles.total;
  Plan plan{{{"rows", rows.buffer()}, {"columns", columns.sources.buffer()}},
            {{"tiles", tileCount}}};

  Array<uint32_t> nibbles =
      filled(place, format.sparse ? tileCount * format.rows * (format.columns / 32) : 0, 0U);
  BitFinder bitOf{columns.view(), {nibbles.data(), format}, format};
  if (format.sparse)
    plan.arrays["patterns"] = findPatterns(place, bitOf, edgeCount, tileCount).buffer();
  Array<uint32_t> bitmapArray =
      filled(place, tileCount * wordsPerTile(format.rows, bitOf.keptColumns()), 0U);
  uint32_t *bitmaps = bitmapArray.data();
  forEach(place, edgeCount, [=] GNN_ANYWHERE(int64_t edge) {
    if (Bit bit = bitOf(edge); bit.word >= 0)
      setBits(&bitmaps[bit.word], bit.mask);
  });
  plan.arrays["bitmaps"] = bitmapArray.buffer();

  EdgeFinder edgeOf{graph.view(), sorted.view(), rows.data(), sorted.rowEdges.data(),
                    sorted.origins.data()};
  if (format.weighted)
    addBitEdges(place, bitOf, edgeOf, edgeCount, bitmapArray, plan);
  Array<int32_t> restOffsets =
      isHybrid ? addRest(place, bitOf, edgeOf, sorted, plan) : Array<int32_t>();
  planTileTasks(place, columns.windowTiles, restOffsets, rows, format, plan);
  return plan;
}

} // namespace gnn::runtime
