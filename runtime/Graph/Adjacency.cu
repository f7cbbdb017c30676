#include "runtime/Graph/Adjacency.h"

#include "runtime/Support/Error.h"

namespace gnn::runtime {
namespace {

/// The user's int32 or int64 array.
struct Indices {
  GNN_ANYWHERE int64_t operator[](int64_t index) const {
    return isWide ? static_cast<const int64_t *>(data)[index]
                  : static_cast<const int32_t *>(data)[index];
  }

  int64_t fetch(const Place &place, int64_t index) const {
    return isWide ? read(place, static_cast<const int64_t *>(data) + index)
                  : read(place, static_cast<const int32_t *>(data) + index);
  }

  const void *data;
  int64_t size;
  bool isWide;
};

void checkCount(int64_t count, const char *what) {
  if (count < 0)
    reject("the number of ", what, " is negative: ", count);
  if (count > kMostElements)
    reject("the graph has ", count, " ", what, ", but at most ", kMostElements, " are supported");
}

Indices asIndices(const TensorView &tensor, const char *name) {
  if (tensor.type != ElementType::I32 && tensor.type != ElementType::I64)
    reject(name, " must be int32 or int64, but is ", nameOf(tensor.type));
  if (tensor.shape.size() != 1)
    reject(name, " must have one dimension, but has shape ", describe(tensor.shape));
  return {tensor.data, tensor.shape[0], tensor.type == ElementType::I64};
}

/// The first index below `count` at which `holds`, or `count`.
template <typename Predicate>
int64_t findFirst(const Place &place, int64_t count, Predicate holds) {
  return count - maximumOf(place, count, 0, [=] GNN_ANYWHERE(int64_t index) {
           return holds(index) ? static_cast<int32_t>(count - index) : 0;
         });
}

void checkNodes(const Place &place, Indices nodes, int64_t nodeCount, const char *role) {
  int64_t edge = findFirst(place, nodes.size, [=] GNN_ANYWHERE(int64_t index) {
    return nodes[index] < 0 || nodes[index] >= nodeCount;
  });
  if (edge < nodes.size)
    reject("edge ", edge, " has ", role, " ", nodes.fetch(place, edge), ", but the graph has ",
           nodeCount, " ", role, " nodes");
}

void checkOffsets(const Place &place, Indices offsets, int64_t edgeCount) {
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

Array<int32_t> narrowed(const Place &place, Indices values) {
  return tabulate<int32_t>(place, values.size, [=] GNN_ANYWHERE(int64_t index) {
    return static_cast<int32_t>(values[index]);
  });
}

} // namespace

Adjacency Adjacency::fromCsr(const Place &place, const TensorView &indptr,
                             const TensorView &indices, int64_t sourceCount) {
  Indices offsets = asIndices(indptr, "indptr");
  Indices columns = asIndices(indices, "indices");
  if (offsets.size == 0)
    reject("indptr is empty, but needs one more element than there are rows");
  checkCount(offsets.size - 1, "destination nodes");
  checkCount(sourceCount, "source nodes");
  checkCount(columns.size, "edges");
  checkOffsets(place, offsets, columns.size);
  checkNodes(place, columns, sourceCount, "source");
  return {sourceCount, narrowed(place, offsets), narrowed(place, columns), {}};
}

Adjacency Adjacency::fromEdges(const Place &place, const TensorView &sources,
                               const TensorView &destinations, int64_t sourceCount,
                               int64_t destinationCount) {
  Indices from = asIndices(sources, "sources");
  Indices to = asIndices(destinations, "destinations");
  int64_t edgeCount = from.size;
  if (to.size != edgeCount)
    reject("there are ", edgeCount, " sources, but ", to.size, " destinations");
  checkCount(destinationCount, "destination nodes");
  checkCount(sourceCount, "source nodes");
  checkCount(edgeCount, "edges");
  checkNodes(place, from, sourceCount, "source");
  checkNodes(place, to, destinationCount, "destination");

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

Adjacency withSelfLoops(const Place &place, const Adjacency &graph) {
  int64_t nodeCount = graph.rowCount();
  if (graph.columnCount != nodeCount)
    reject("self loops need a square graph, but this one has ", graph.columnCount, " sources and ",
           nodeCount, " destinations");
  checkCount(graph.edgeCount() + nodeCount, "edges and self loops");
  AdjacencyView old = graph.view();
  Offsets others = offsetsOf(place, graph.edgeCount(), [=] GNN_ANYWHERE(int64_t edge) {
    return old.columns[edge] != old.rowOf(edge);
  });
  const int32_t *othersBefore = others.data();

  Adjacency looped;
  looped.columnCount = nodeCount;
  looped.offsets = tabulate<int32_t>(place, nodeCount + 1, [=] GNN_ANYWHERE(int64_t row) {
    return othersBefore[old.offsets[row]] + static_cast<int32_t>(row);
  });
  looped.columns = Array<int32_t>(place, others.total + nodeCount);
  looped.edgeIds = filled(place, looped.edgeCount(), -1);
  const int32_t *offsets = looped.offsets.data();
  int32_t *columns = looped.columns.data();
  int32_t *edgeIds = looped.edgeIds.data();
  forEach(place, nodeCount, [=] GNN_ANYWHERE(int64_t row) {
    columns[offsets[row + 1] - 1] = static_cast<int32_t>(row);
  });
  forEach(place, graph.edgeCount(), [=] GNN_ANYWHERE(int64_t edge) {
    int32_t row = old.rowOf(edge);
    if (old.columns[edge] == row)
      return raiseTo(&edgeIds[offsets[row + 1] - 1], old.idOf(edge));
    columns[othersBefore[edge] + row] = old.columns[edge];
    edgeIds[othersBefore[edge] + row] = old.idOf(edge);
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
