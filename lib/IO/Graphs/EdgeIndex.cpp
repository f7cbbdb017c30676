#include "lib/IO/Graphs/EdgeTypes.h"
#include "lib/IO/Graphs/NodeIds.h"

#include <algorithm>
#include <cstring>

namespace gnn::io {

using namespace runtime;

namespace {

/// Goes through doubles only where they are exact.
std::vector<int64_t> toIntegers(const HostTensor &tensor, const char *name) {
  if (isFloat(tensor.type))
    reject(name, " should hold integers, but holds ", nameOf(tensor.type));
  std::vector<int64_t> integers(elementCount(tensor.shape));
  if (sizeOf(tensor.type) != sizeof(int64_t))
    std::ranges::transform(toDoubles(tensor.view()), integers.begin(),
                           [](double value) { return static_cast<int64_t>(value); });
  else if (!integers.empty())
    std::memcpy(integers.data(), tensor.bytes.data(), tensor.bytes.size());
  return integers;
}

int64_t readNodeCount(const HostTensor &tensor) {
  std::vector<int64_t> count = toIntegers(tensor, "num_nodes");
  if (count.size() != 1 || count[0] < 0 || count[0] > kMaxGraphSize)
    reject("num_nodes must be one integer from 0 to ", kMaxGraphSize);
  return count[0];
}

/// The ids of every edge's two ends.
struct Pairs {
  std::vector<int64_t> ids;
  /// All the sources come first. Otherwise each is followed by its destination.
  bool edgePerColumn;
};

Pairs joinEnds(const HostTensor &sources, const HostTensor &destinations) {
  if (sources.shape.size() != 1 || sources.shape != destinations.shape)
    reject("src_li and dst_li should be vectors of one length, but have shapes ",
           describe(sources.shape), " and ", describe(destinations.shape));
  std::vector<int64_t> ids = toIntegers(sources, "src_li");
  std::vector<int64_t> rest = toIntegers(destinations, "dst_li");
  ids.insert(ids.end(), rest.begin(), rest.end());
  return {std::move(ids), /*edgePerColumn=*/true};
}

Pairs findPairs(const std::map<std::string, HostTensor> &tensors, GraphFile &graph) {
  auto found = tensors.size() == 1 ? tensors.begin() : tensors.find("edge_index");
  if (found == tensors.end())
    found = tensors.find("edges");
  if (found == tensors.end() && tensors.contains("src_li") && tensors.contains("dst_li"))
    return joinEnds(tensors.at("src_li"), tensors.at("dst_li"));
  if (found == tensors.end())
    reject("none of its ", tensors.size(), " tensors is called 'edge_index' or 'edges'");
  const Shape &shape = found->second.shape;
  if (shape.size() != 2 || (shape[0] != 2 && shape[1] != 2))
    reject("an edge_index has shape [2, edges] or [edges, 2], but this has ", describe(shape),
           "; save a matrix with scipy.sparse.save_npz");
  bool edgePerColumn = found->first == "edges" ? shape[1] != 2 : shape[0] == 2;
  if (shape[0] == shape[1])
    graph.assumptions.push_back(concat("each ", edgePerColumn ? "column" : "row", " is an edge"));
  return {toIntegers(found->second, "an edge_index"), edgePerColumn};
}

} // namespace

GraphFile readEdgeIndex(const std::map<std::string, HostTensor> &tensors,
                        const GraphReadOptions &options) {
  rejectTextOptions(options, "an edge_index");
  GraphFile graph;
  auto [ids, edgePerColumn] = findPairs(tensors, graph);
  int64_t count = std::ssize(ids) / 2;
  if (count > kMaxGraphSize)
    reject("there are ", count, " edges, but a graph has at most ", kMaxGraphSize);

  NodeIds nodes(options);
  auto nodeAt = [&](int64_t edge, int64_t end) {
    int64_t id = ids[edgePerColumn ? end * count + edge : 2 * edge + end];
    if (options.relabel)
      return nodes.numberLater(std::to_string(id), graph.edges);
    if (!nodes.allows(id))
      reject("edge ", edge, ": ", nodes.objection(id));
    return static_cast<int32_t>(id);
  };
  for (int64_t edge = 0; edge < count; ++edge) {
    graph.edges.sources.push_back(nodeAt(edge, 0));
    graph.edges.destinations.push_back(nodeAt(edge, 1));
  }

  if (auto weights = tensors.find("edge_weight"); weights != tensors.end()) {
    graph.weights = toDoubles(weights->second.view());
    if (std::ssize(graph.weights) != count)
      reject("edge_weight has ", graph.weights.size(), " elements, but there are ", count,
             " edges");
  }
  readTypeTensors(tensors, graph);
  auto stored = tensors.find("num_nodes");
  int64_t declared = stored == tensors.end() ? 0 : readNodeCount(stored->second);
  nodes.finish(graph, {.sources = declared, .destinations = declared});
  if (stored != tensors.end() && !options.nodeCount && graph.edges.sourceCount > declared)
    reject("num_nodes is ", declared, ", but the edges need ", graph.edges.sourceCount);
  return graph;
}

} // namespace gnn::io
