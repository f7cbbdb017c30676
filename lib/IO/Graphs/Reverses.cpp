#include "lib/IO/Graphs/Reverses.h"

#include "lib/IO/Graphs/GraphFormats.h"

#include <boost/sort/pdqsort/pdqsort.hpp>

#include <algorithm>

namespace gnn::io {

using namespace runtime;

namespace {

/// For each edge other than a loop, whether its reverse is listed too, with the same type.
std::vector<bool> findReversed(const EdgeList &edges) {
  size_t count = edges.sources.size();
  std::vector<bool> isReversed(count);
  if (std::ranges::equal(edges.sources, edges.destinations, std::less_equal()) ||
      std::ranges::equal(edges.sources, edges.destinations, std::greater_equal()))
    return isReversed;

  struct Link {
    uint64_t ends;
    int32_t type;
    uint32_t edge : 31, ascends : 1;
    auto key() const { return std::pair(ends, type); }
  };
  std::vector<Link> links(count);
  for (uint32_t edge = 0; edge < count; ++edge) {
    auto [low, high] = std::minmax(edges.sources[edge], edges.destinations[edge]);
    links[edge] = {uint64_t{1} * low << 32 | high, edges.typeCount ? edges.types[edge] : 0, edge,
                   low == edges.sources[edge]};
  }
  boost::sort::pdqsort_branchless(links.begin(), links.end(),
                                  [](const Link &a, const Link &b) { return a.key() < b.key(); });
  for (size_t first = 0, end = 0; first < count; first = end) {
    bool runBothWays = false;
    for (; end < count && links[end].key() == links[first].key(); ++end)
      runBothWays |= links[end].ascends != links[first].ascends;
    for (size_t link = first; runBothWays && link < end; ++link)
      isReversed[links[link].edge] = true;
  }
  return isReversed;
}

} // namespace

std::optional<size_t> findEdgeListedBothWays(const EdgeList &edges) {
  std::vector<bool> isReversed = findReversed(edges);
  auto found = std::find(isReversed.begin(), isReversed.end(), true);
  return found == isReversed.end() ? std::nullopt
                                   : std::optional<size_t>(found - isReversed.begin());
}

void addMissingReverses(GraphFile &graph) {
  EdgeList &edges = graph.edges;
  if (edges.sourceCount != edges.destinationCount)
    reject("edges can run both ways only in a square graph, but this has ", edges.sourceCount,
           " sources and ", edges.destinationCount, " destinations");
  std::vector<bool> isReversed = findReversed(edges);
  for (size_t edge = 0; edge < isReversed.size(); ++edge) {
    int32_t source = edges.sources[edge];
    int32_t destination = edges.destinations[edge];
    if (isReversed[edge] || source == destination)
      continue;
    if (std::ssize(edges.sources) == kMaxGraphSize)
      reject("a graph has at most ", kMaxGraphSize, " edges");
    edges.sources.push_back(destination);
    edges.destinations.push_back(source);
    if (edges.typeCount)
      edges.types.push_back(edges.types[edge]);
    if (!graph.weights.empty())
      graph.weights.push_back(graph.weights[edge]);
  }
  if (auto paired = std::count(isReversed.begin(), isReversed.end(), true); paired > 0)
    graph.assumptions.push_back(
        concat(paired, " edges have their reverse in the file, and get no other"));
}

} // namespace gnn::io
