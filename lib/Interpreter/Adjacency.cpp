#include "lib/Interpreter/Adjacency.h"

#include "runtime/Support/Error.h"

#include <numeric>

namespace gnn::reference {

using runtime::reject;

Adjacency::Adjacency(const runtime::EdgeList &list)
    : sourceCount(list.sourceCount), destinationCount(list.destinationCount),
      edgeRows(std::ssize(list.sources)), offsets(destinationCount + 1), edges(edgeRows),
      typeCount(list.typeCount), types(list.types) {
  if (list.destinations.size() != list.sources.size())
    reject("the graph lists ", list.sources.size(), " sources, but ", list.destinations.size(),
           " destinations");
  for (int32_t id = 0; id < edgeRows; ++id) {
    int32_t source = list.sources[id];
    int32_t destination = list.destinations[id];
    if (source < 0 || source >= sourceCount || destination < 0 || destination >= destinationCount)
      reject("edge ", id, " runs from ", source, " to ", destination, ", but the graph has ",
             sourceCount, " sources and ", destinationCount, " destinations");
    ++offsets[destination + 1];
  }
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  std::vector<size_t> next = offsets;
  for (int32_t id = 0; id < edgeRows; ++id)
    edges[next[list.destinations[id]]++] = {list.sources[id], id};
}

Adjacency Adjacency::reversed() const {
  Adjacency result = *this;
  std::swap(result.sourceCount, result.destinationCount);
  result.offsets.assign(sourceCount + 1, 0);
  for (InEdge edge : edges)
    ++result.offsets[edge.source + 1];
  std::partial_sum(result.offsets.begin(), result.offsets.end(), result.offsets.begin());
  std::vector<size_t> next = result.offsets;
  for (int32_t node = 0; node < destinationCount; ++node)
    for (InEdge edge : into(node))
      result.edges[next[edge.source]++] = {node, edge.id};
  return result;
}

Adjacency Adjacency::derived(runtime::Derivation::Kind kind) const {
  using enum runtime::Derivation::Kind;
  if (!typeCount)
    runtime::rejectUntyped();
  runtime::EdgeList list{sourceCount, *typeCount, types, types};
  std::map<std::pair<int32_t, int32_t>, std::vector<int32_t>> edgesOfPairs;
  for (int32_t node = 0; node < destinationCount; ++node)
    for (InEdge edge : into(node)) {
      list.sources[edge.id] = edge.source;
      if (kind != ByType)
        edgesOfPairs[{types[edge.id], node}].push_back(edge.id);
    }
  if (kind == ByType)
    return Adjacency(list);
  runtime::EdgeList from{std::ssize(edgesOfPairs), destinationCount, {}, {}, typeCount};
  for (const auto &[pair, ids] : edgesOfPairs) {
    auto number = static_cast<int32_t>(from.sources.size());
    for (int32_t id : ids)
      list.destinations[id] = number;
    from.sources.push_back(number);
    from.destinations.push_back(pair.second);
    from.types.push_back(pair.first);
  }
  if (kind == FromPairs)
    return Adjacency(from);
  return Adjacency(
      {sourceCount, from.sourceCount, list.sources, list.destinations, typeCount, types});
}

Adjacency Adjacency::withSelfLoops(double fill) const {
  Adjacency looped = *this;
  looped.loopFill = fill;
  looped.edges.clear();
  for (int32_t node = 0; node < destinationCount; ++node) {
    InEdge loop{node, InEdge::kAddedLoop};
    for (InEdge edge : into(node)) {
      if (edge.source != node) {
        looped.edges.push_back(edge);
        continue;
      }
      loop = edge;
      // A loop that was added earlier is an existing one now, and keeps its values.
      if (edge.id == InEdge::kAddedLoop)
        looped.loopFill = loopFill;
    }
    if (node < sourceCount)
      looped.edges.push_back(loop);
    looped.offsets[node + 1] = looped.edges.size();
  }
  return looped;
}

} // namespace gnn::reference
