#include "runtime/Graph/WindowKeys.h"

namespace gnn::runtime {

static Offsets edgesOf(const Place &place, AdjacencyView graph, const Array<int32_t> &rowArray) {
  const int32_t *rows = rowArray.data();
  return offsetsOf(place, rowArray.size(), [=] GNN_ANYWHERE(int64_t position) {
    return rows[position] < 0 ? 0 : graph.degree(rows[position]);
  });
}

static Array<uint64_t> unsortedKeys(const Place &place, AdjacencyView graph,
                                    const Array<int32_t> &rowArray, const Offsets &rowEdges,
                                    int columnBits, int rowBits) {
  const int32_t *rows = rowArray.data();
  const int32_t *edgesBefore = rowEdges.data();
  int64_t rowCount = rowArray.size();
  return tabulate<uint64_t>(place, rowEdges.total, [=] GNN_ANYWHERE(int64_t edge) {
    uint64_t position = runOf(edgesBefore, rowCount, edge);
    uint64_t column = graph.columns[graph.offsets[rows[position]] + edge - edgesBefore[position]];
    return (position >> rowBits << columnBits | column) << rowBits |
           (position & ((1U << rowBits) - 1));
  });
}

WindowKeys::WindowKeys(const Place &place, const Adjacency &graph, const Array<int32_t> &rows,
                       int height, bool withOrigins)
    : columnBits(bitsFor(graph.columnCount)), rowBits(bitsFor(height)),
      rowEdges(edgesOf(place, graph.view(), rows)),
      keys(unsortedKeys(place, graph.view(), rows, rowEdges, columnBits, rowBits)) {
  int bits = bitsFor(rows.size() / height) + columnBits + rowBits;
  if (withOrigins) {
    origins = indicesBelow(place, keys.size());
    sortPairs(place, keys, origins, bits);
  } else {
    sortKeys(place, keys, bits);
  }
}

} // namespace gnn::runtime
