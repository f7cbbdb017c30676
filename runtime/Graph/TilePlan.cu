#include "runtime/Graph/Planners.h"
#include "runtime/Graph/WindowKeys.h"

namespace gnn::runtime {
namespace {

/// An edge's bit in its tile. Each band of 16 rows has a word per lane for every 64 columns, with
/// the bits where mma's A fragment wants them: register j is bits j and 16 + j.
struct BitPlace {
  GNN_ANYWHERE BitPlace(int32_t row, int32_t column, int32_t wordsPerLane)
      : word((row / 16 * wordsPerLane + column / 64) * 32 + row % 8 * 4 + column % 8 / 2),
        bit(column % 64 / 8 * 2 + row % 16 / 8 + column % 2 * 16) {}

  int32_t word;
  int32_t bit;
};

} // namespace

Plan planTiles(const Place &place, const Adjacency &graph, const Array<int32_t> &orderArray,
               const TileFormat &tileFormat) {
  TileFormat format = tileFormat;
  int64_t rowCount = graph.rowCount();
  int64_t windowCount = divideRoundingUp<int64_t>(rowCount, format.rows);
  const int32_t *order = orderArray.data();
  auto rows = tabulate<int32_t>(place, windowCount * format.rows, [=] GNN_ANYWHERE(int64_t slot) {
    return slot < rowCount ? order[slot] : -1;
  });

  WindowKeys sorted(place, graph, rows, format.rows);
  WindowKeysView edges = sorted.view();
  Offsets opened = offsetsOf(place, graph.edgeCount(), [=] GNN_ANYWHERE(int64_t edge) {
    return edges.opensColumn(edge, edges.rowBits);
  });
  const int32_t *openedBefore = opened.data();
  const int32_t *edgesBefore = sorted.rowEdges.data();
  auto columnsBefore = [=] GNN_ANYWHERE(int64_t window) {
    return openedBefore[edgesBefore[window * format.rows]];
  };
  Offsets windowTiles = offsetsOf(place, windowCount, [=] GNN_ANYWHERE(int64_t window) {
    return divideRoundingUp(columnsBefore(window + 1) - columnsBefore(window), format.columns);
  });
  const int32_t *tilesBefore = windowTiles.data();

  int32_t wordsPerLane = divideRoundingUp(format.columns, 64);
  int64_t tileWords = int64_t{format.rows} / 16 * wordsPerLane * 32;
  Array<int32_t> columnArray = filled(place, int64_t{windowTiles.total} * format.columns, -1);
  Array<uint32_t> bitmapArray = filled(place, windowTiles.total * tileWords, 0U);
  int32_t *columns = columnArray.data();
  uint32_t *bitmaps = bitmapArray.data();
  forEach(place, graph.edgeCount(), [=] GNN_ANYWHERE(int64_t edge) {
    int32_t window = edges.window(edge);
    int32_t condensed = openedBefore[edge + 1] - 1 - columnsBefore(window);
    int64_t tile = tilesBefore[window] + condensed / format.columns;
    int32_t column = condensed % format.columns;
    if (openedBefore[edge + 1] != openedBefore[edge])
      columns[tile * format.columns + column] = edges.column(edge);
    BitPlace target(edges.row(edge), column, wordsPerLane);
    setBits(&bitmaps[tile * tileWords + target.word], 1U << target.bit);
  });

  Plan plan{{{"rows", rows.buffer()},
             {"columns", columnArray.buffer()},
             {"bitmaps", bitmapArray.buffer()}},
            {{"tiles", windowTiles.total}}};
  planTileTasks(place, windowTiles, rows, format, plan);
  return plan;
}

} // namespace gnn::runtime
