#include "runtime/Graph/Types.h"

#include "runtime/Graph/IndexArray.h"

namespace gnn::runtime {

EdgeTypes EdgeTypes::copy(const Place &place, const TensorView &types, int64_t edgeCount,
                          int64_t typeCount) {
  IndexArray given(types, "types");
  if (given.size != edgeCount)
    reject("there are ", edgeCount, " edges, but ", given.size, " types");
  checkCount(typeCount, "types");
  int64_t edge = findFirst(place, edgeCount, [=] GNN_ANYWHERE(int64_t index) {
    return given[index] < 0 || given[index] >= typeCount;
  });
  if (edge < edgeCount)
    reject("edge ", edge, " has type ", given.fetch(place, edge), ", but there are ", typeCount,
           " types");
  auto narrow = [=] GNN_ANYWHERE(int64_t index) { return static_cast<int32_t>(given[index]); };
  return {tabulate<int32_t>(place, edgeCount, narrow), typeCount};
}

void EdgeTypes::copyTo(const Place &place, int64_t *types) const {
  const int32_t *own = ofEdges.data();
  forEach(place, ofEdges.size(), [=] GNN_ANYWHERE(int64_t edge) { types[edge] = own[edge]; });
}

Pairs Pairs::find(const Place &place, const Array<int64_t> &ends, int64_t nodeCount,
                  const EdgeTypes &types) {
  int64_t edgeCount = ends.size();
  int nodeBits = bitsFor(nodeCount);
  const int64_t *nodeOfEdge = ends.data();
  const int32_t *typeOfEdge = types.ofEdges.data();
  auto keyArray = tabulate<uint64_t>(place, edgeCount, [=] GNN_ANYWHERE(int64_t edge) {
    return static_cast<uint64_t>(typeOfEdge[edge]) << nodeBits | nodeOfEdge[edge];
  });
  Array<int32_t> idArray = indicesBelow(place, edgeCount);
  sortPairs(place, keyArray, idArray, std::max(nodeBits + bitsFor(types.count), 1));
  const uint64_t *keys = keyArray.data();
  const int32_t *ids = idArray.data();
  Offsets ended = offsetsOf(place, edgeCount, [=] GNN_ANYWHERE(int64_t at) {
    return at + 1 == edgeCount || keys[at] != keys[at + 1];
  });

  Pairs pairs{{place, edgeCount}, {place, ended.total}, {{place, ended.total}, types.count}};
  const int32_t *pairAt = ended.data();
  int32_t *pairOfEdge = pairs.ofEdges.data();
  int32_t *nodeOfPair = pairs.nodes.data();
  int32_t *typeOfPair = pairs.types.ofEdges.data();
  forEach(place, edgeCount, [=] GNN_ANYWHERE(int64_t at) {
    int32_t edge = ids[at];
    int32_t pair = pairOfEdge[edge] = pairAt[at];
    if (pairAt[at + 1] == pair)
      return;
    nodeOfPair[pair] = static_cast<int32_t>(nodeOfEdge[edge]);
    typeOfPair[pair] = typeOfEdge[edge];
  });
  return pairs;
}

} // namespace gnn::runtime
