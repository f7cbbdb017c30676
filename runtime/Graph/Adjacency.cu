#include "runtime/Graph/Adjacency.h"

#include "runtime/Graph/IndexArray.h"

namespace gnn::runtime {
namespace {

void checkNodes(const Place &place, IndexArray nodes, int64_t nodeCount, bool isSource) {
  int64_t edge = findFirst(place, nodes.size, [=] GNN_ANYWHERE(int64_t index) {
    return nodes[index] < 0 || nodes[index] >= nodeCount;
  });
  if (edge < nodes.size)
    reject(BadIndex{edge, nodes.fetch(place, edge), nodeCount, isSource}.describe());
}

void checkOffsets(const Place &place, IndexArray offsets, int64_t edgeCount) {
  int64_t rowCount = offsets.size - 1;
  if (int64_t first = offsets.fetch(place, 0); first != 0)
    reject("indptr must start at 0, but starts at ", first);
  int64_t row = findFirst(place, rowCount, [=] GNN_ANYWHERE(int64_t index) {
    return offsets[index + 1] < offsets[index];
  });
  if (row < rowCount)
    reject("indptr decreases from ", offsets.fetch(place, row), " to ",
           offsets.fetch(place, row + 1), " at row ", row);
  if (int64_t last = offsets.fetch(place, rowCount); last != edgeCount)
    reject("indptr ends at ", last, ", but there are ", edgeCount, " indices");
}

Array<int32_t> narrowed(const Place &place, IndexArray values) {
  return tabulate<int32_t>(place, values.size, [=] GNN_ANYWHERE(int64_t index) {
    return static_cast<int32_t>(values[index]);
  });
}

} // namespace

Adjacency Adjacency::fromCsr(const Place &place, const TensorView &indptr,
                             const TensorView &indices, int64_t sourceCount) {
  IndexArray offsets(indptr, "indptr");
  IndexArray columns(indices, "indices");
  if (offsets.size == 0)
    reject("indptr is empty, but needs one more element than there are rows");
  checkCount(offsets.size - 1, "destination nodes");
  checkCount(sourceCount, "source nodes");
  checkCount(columns.size, "edges");
  checkOffsets(place, offsets, columns.size);
  checkNodes(place, columns, sourceCount, /*isSource=*/true);
  return {sourceCount, narrowed(place, offsets), narrowed(place, columns), {}};
}

Adjacency Adjacency::fromEdges(const Place &place, const TensorView &sources,
                               const TensorView &destinations, int64_t sourceCount,
                               int64_t destinationCount) {
  IndexArray from(sources, "sources");
  IndexArray to(destinations, "destinations");
  int64_t edgeCount = from.size;
  checkCounts(from, to, sourceCount, destinationCount);
  checkNodes(place, from, sourceCount, /*isSource=*/true);
  checkNodes(place, to, destinationCount, /*isSource=*/false);

  auto rows = tabulate<uint64_t>(
      place, edgeCount, [=] GNN_ANYWHERE(int64_t edge) { return static_cast<uint64_t>(to[edge]); });
  Adjacency graph;
  graph.columnCount = sourceCount;
  if (findFirst(place, edgeCount, [=] GNN_ANYWHERE(int64_t edge) {
        return edge > 0 && to[edge] < to[edge - 1];
      }) < edgeCount) {
    graph.edgeIds = indicesBelow(place, edgeCount);
    sortPairs(place, rows, graph.edgeIds, bitsFor(destinationCount));
  }
  const uint64_t *sortedRows = rows.data();
  graph.offsets = tabulate<int32_t>(place, destinationCount + 1, [=] GNN_ANYWHERE(int64_t row) {
    return firstWhere(edgeCount,
                      [=](int64_t edge) { return sortedRows[edge] >= static_cast<uint64_t>(row); });
  });
  AdjacencyView view = graph.view();
  graph.columns = tabulate<int32_t>(place, edgeCount, [=] GNN_ANYWHERE(int64_t edge) {
    return static_cast<int32_t>(from[view.idOf(edge)]);
  });
  return graph;
}

void Adjacency::copyTo(const Place &place, int64_t *sources, int64_t *destinations) const {
  AdjacencyView graph = view();
  forEachInRuns(place, graph.offsets, rowCount(), edgeCount(),
                [=] GNN_ANYWHERE(int32_t row, int64_t edge) {
                  sources[graph.idOf(edge)] = graph.columns[edge];
                  destinations[graph.idOf(edge)] = row;
                });
}

Adjacency withSelfLoops(const Place &place, const Adjacency &graph) {
  int64_t loopCount = std::min(graph.rowCount(), graph.columnCount);
  checkCount(graph.edgeCount() + loopCount, "edges and self loops");
  AdjacencyView old = graph.view();
  Offsets others = offsetsOf(place, graph.edgeCount(), [=] GNN_ANYWHERE(int64_t edge) {
    return old.columns[edge] != old.rowOf(edge);
  });
  const int32_t *othersBefore = others.data();

  Adjacency looped;
  looped.columnCount = graph.columnCount;
  looped.offsets = tabulate<int32_t>(place, graph.rowCount() + 1, [=] GNN_ANYWHERE(int64_t row) {
    return othersBefore[old.offsets[row]] + static_cast<int32_t>(std::min(row, loopCount));
  });
  looped.columns = Array<int32_t>(place, others.total + loopCount);
  looped.edgeIds = filled(place, looped.edgeCount(), -1);
  const int32_t *offsets = looped.offsets.data();
  int32_t *columns = looped.columns.data();
  int32_t *edgeIds = looped.edgeIds.data();
  forEach(place, loopCount, [=] GNN_ANYWHERE(int64_t row) {
    columns[offsets[row + 1] - 1] = static_cast<int32_t>(row);
  });
  forEach(place, graph.edgeCount(), [=] GNN_ANYWHERE(int64_t edge) {
    int32_t row = old.rowOf(edge);
    if (old.columns[edge] == row)
      return raiseTo(&edgeIds[offsets[row + 1] - 1], old.idOf(edge));
    int64_t position = othersBefore[edge] + std::min<int64_t>(row, loopCount);
    columns[position] = old.columns[edge];
    edgeIds[position] = old.idOf(edge);
  });
  return looped;
}

Adjacency transpose(const Place &place, const Adjacency &graph) {
  // Going through the user's order gives the very graph that their reversed edge list would.
  AdjacencyView old = graph.view();
  Array<int32_t> sourceArray(place, graph.edgeCount());
  Array<int32_t> destinationArray(place, graph.edgeCount());
  int32_t *sources = sourceArray.data();
  int32_t *destinations = destinationArray.data();
  forEachInRuns(place, old.offsets, old.rowCount, graph.edgeCount(),
                [=] GNN_ANYWHERE(int32_t row, int64_t edge) {
                  sources[old.idOf(edge)] = row;
                  destinations[old.idOf(edge)] = old.columns[edge];
                });
  return Adjacency::fromEdges(place, {sources, ElementType::I32, {graph.edgeCount()}},
                              {destinations, ElementType::I32, {graph.edgeCount()}},
                              graph.rowCount(), graph.columnCount);
}

} // namespace gnn::runtime
