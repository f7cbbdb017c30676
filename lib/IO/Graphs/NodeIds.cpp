#include "lib/IO/Graphs/NodeIds.h"

#include <algorithm>

namespace gnn::io {

using namespace runtime;

namespace {

int64_t countOf(const std::vector<int32_t> &numbers) {
  return numbers.empty() ? 0 : int64_t{std::ranges::max(numbers)} + 1;
}

} // namespace

void checkNodesPerEdge(const EdgeList &edges, std::string_view otherRemedy) {
  constexpr int64_t kHarmlessNodes = 1 << 24;
  constexpr int64_t kMostNodesPerEdge = 64;
  int64_t nodes = std::max(edges.sourceCount, edges.destinationCount);
  if (nodes > std::max(kHarmlessNodes, kMostNodesPerEdge * std::ssize(edges.sources)))
    reject("there would be ", nodes, " nodes for ", edges.sources.size(), " edges; give ",
           otherRemedy, "--nodes ", nodes, " if that is meant");
}

NodeIds::NodeIds(const GraphReadOptions &options)
    : options(options), lowest(options.indexBase.value_or(0)),
      highest(std::min(options.nodeCount.value_or(kMaxGraphSize) + options.indexBase.value_or(1),
                       kMaxGraphSize) -
              1) {}

std::string NodeIds::objection(int64_t id) const {
  if (id < lowest)
    return concat("id ", id, " is below ", id < 0 ? "0; --relabel takes any ids" : "--index-base");
  if (options.nodeCount)
    return concat("id ", id, " is too large for the ", *options.nodeCount, " nodes of --nodes");
  return concat("id ", id, " is above the limit of ", highest, "; --relabel takes any ids");
}

int64_t NodeIds::subtractBase(GraphFile &graph, bool mayCountFromOne) const {
  EdgeList &edges = graph.edges;
  auto hasZero = [](const std::vector<int32_t> &ids) {
    return std::ranges::find(ids, 0) != ids.end();
  };
  int64_t base = options.indexBase.value_or(mayCountFromOne && !hasZero(edges.sources) &&
                                            !hasZero(edges.destinations));
  if (!options.indexBase)
    graph.assumptions.push_back(
        concat("ids count from ", base, base == 1 ? ", as none is 0" : "", " (--index-base)"));
  if (base == 1)
    for (std::vector<int32_t> *ids : {&edges.sources, &edges.destinations})
      for (int32_t &id : *ids)
        --id;
  return base;
}

void NodeIds::finish(GraphFile &graph, const DeclaredNodes &declared) {
  EdgeList &edges = graph.edges;
  if (declared.bipartite && options.relabel)
    reject("--relabel is for one set of nodes, but the header says 'bip'");
  if (options.relabel) {
    graph.labels = relabeller.finish(edges);
    edges.sourceCount = edges.destinationCount = std::ssize(graph.labels);
    graph.assumptions.push_back(concat(edges.sourceCount, " nodes, numbered as they first appear"));
    return;
  }

  int64_t base = subtractBase(graph, declared.mayCountFromOne);
  int64_t sources = countOf(edges.sources);
  int64_t destinations = countOf(edges.destinations);
  int64_t needed = std::max(sources, destinations);
  if (options.nodeCount) {
    if (needed > *options.nodeCount)
      reject(objection(needed - 1 + base), ", counting from ", base);
    edges.sourceCount = edges.destinationCount = *options.nodeCount;
    return;
  }
  edges.sourceCount = std::max(sources, declared.sources);
  edges.destinationCount = std::max(destinations, declared.destinations);
  if (declared.bipartite) {
    graph.assumptions.push_back(concat("bipartite, as the header says: ", edges.sourceCount,
                                       " nodes on the left and ", edges.destinationCount,
                                       " on the right"));
  } else {
    edges.sourceCount = edges.destinationCount =
        std::max(edges.sourceCount, edges.destinationCount);
    graph.assumptions.push_back(concat(
        edges.sourceCount, " nodes, ",
        edges.sourceCount > needed ? "as the file says" : "by the largest id", " (--nodes)"));
  }
  checkNodesPerEdge(edges, declared.bipartite ? "" : "--relabel if the ids are sparse, or ");
  if (!declared.bipartite && edges.sourceCount > 4 * std::ssize(edges.sources))
    graph.assumptions.emplace_back("most nodes have no edge (--relabel leaves them out)");
}

} // namespace gnn::io
