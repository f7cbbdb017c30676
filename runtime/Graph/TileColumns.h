#ifndef GNN_RUNTIME_GRAPH_TILECOLUMNS_H
#define GNN_RUNTIME_GRAPH_TILECOLUMNS_H

#include "runtime/Graph/Planners.h"
#include "runtime/Graph/WindowKeys.h"

namespace gnn::runtime {

/// An edge's place in a tile.
struct TileSpot {
  /// Negative if the edge's column is in no tile.
  int64_t tile;
  int32_t row;
  int32_t column;
};

struct TileColumnsView {
  GNN_ANYWHERE TileSpot spotOf(int64_t edge) const {
    int32_t place = places[openedBefore[edge + 1] - 1];
    if (place < 0)
      return {-1, 0, 0};
    return {tilesBefore[edges.window(edge)] + place / width, edges.row(edge), place % width};
  }

  WindowKeysView edges;
  const int32_t *openedBefore;
  const int32_t *places;
  const int32_t *tilesBefore;
  int32_t width;
};

/// Which of each window's columns go to its tiles, and where.
struct TileColumns {
  TileColumnsView view() const {
    return {edges, opened.data(), places.data(), windowTiles.data(), width};
  }

  WindowKeysView edges;
  int32_t width;
  /// Per sorted edge, the condensed columns opened before it.
  Offsets opened;
  /// Per condensed column, its place along its window's tiles, or -1.
  Array<int32_t> places;
  Offsets windowTiles;
  /// The plan's `columns`.
  Array<int32_t> sources;
};

TileColumns condenseColumns(const Place &place, const WindowKeys &sorted, const TileFormat &format);

} // namespace gnn::runtime

#endif
