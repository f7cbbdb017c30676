#include "runtime/Graph/Derived.h"

#include "runtime/Support/Error.h"

namespace gnn::runtime {
namespace {

/// A graph's edges in their given order.
struct Ends {
  Ends(const Place &place, const Graph &graph, bool reversed)
      : sources(place, graph.edgeCount()), destinations(place, graph.edgeCount()),
        sourceCount(graph.sourceCount()), destinationCount(graph.destinationCount()) {
    graph.copyEdges(place, viewOf(sources), viewOf(destinations));
    if (reversed) {
      std::swap(sources, destinations);
      std::swap(sourceCount, destinationCount);
    }
  }

  Array<int64_t> sources;
  Array<int64_t> destinations;
  int64_t sourceCount;
  int64_t destinationCount;
};

} // namespace

DerivedGraphs derive(const Place &place, const Graph &graph, Derivation step) {
  using enum Derivation::Kind;
  const EdgeTypes *types = graph.types();
  if (!types)
    rejectUntyped();
  Effort effort = graph.isQuick() ? Effort::Quick : Effort::Full;
  Ends ends(place, graph, step.reversed);
  if (step.kind == ByType)
    return {{step, Graph::fromEdges(place, viewOf(ends.sources), viewOf(types->ofEdges),
                                    ends.sourceCount, types->count, effort)}};
  Pairs pairs = Pairs::find(place, ends.destinations, ends.destinationCount, *types);
  int64_t count = pairs.nodes.size();
  Array<int32_t> numbers = indicesBelow(place, count);
  return {{{IntoPairs, step.reversed},
           Graph::fromEdges(place, viewOf(ends.sources), viewOf(pairs.ofEdges), ends.sourceCount,
                            count, effort, *types)},
          {{FromPairs, step.reversed},
           Graph::fromEdges(place, viewOf(numbers), viewOf(pairs.nodes), count,
                            ends.destinationCount, effort, pairs.types)}};
}

void addTypesToProfile(const Place &place, const Graph &graph, Profile &profile) {
  const EdgeTypes &types = *graph.types();
  Ends ends(place, graph, /*reversed=*/false);
  profile.types = types.count;
  profile.sourcePairs = Pairs::find(place, ends.sources, ends.sourceCount, types).nodes.size();
  profile.destinationPairs =
      Pairs::find(place, ends.destinations, ends.destinationCount, types).nodes.size();
}

const Graph &Graphs::at(const Place &place, const GraphPath &path) const {
  const Graph *graph = given.at(path.given);
  for (Derivation step : path.steps)
    graph = &graph->derived(place, step);
  return *graph;
}

std::shared_ptr<const Plan> Graphs::plan(const Place &place, const PlanFormat &format) const {
  if (format.graph.isFirst())
    return given.front()->plan(place, format);
  return at(place, format.graph).plan(place, {format.kind, format.parameters});
}

size_t Graphs::planBytes() const {
  size_t bytes = 0;
  for (const Graph *graph : given)
    bytes += graph->planBytes();
  return bytes;
}

} // namespace gnn::runtime
