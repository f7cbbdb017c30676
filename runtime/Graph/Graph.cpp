#include "runtime/Graph/Graph.h"

#include "runtime/Graph/Derived.h"
#include "runtime/Graph/PlanFormats.h"
#include "runtime/Graph/QuickEdges.h"
#include "runtime/Support/Completion.h"
#include "runtime/Support/Error.h"

#include <algorithm>
#include <mutex>
#include <optional>
#include <set>

namespace gnn::runtime {
namespace {

/// The graph's edges one way round, and what is derived from them.
struct Direction {
  explicit Direction(Adjacency adjacency) : adjacency(std::move(adjacency)) {}

  const Adjacency &adjacencyFor(const Place &place, bool selfLoops) {
    if (!selfLoops)
      return adjacency;
    if (!looped)
      looped = withSelfLoops(place, adjacency);
    return *looped;
  }

  /// The graph with self loops shares its orders.
  Array<int32_t> rowsIn(const Place &place, RowOrder order) {
    if (order == RowOrder::Given)
      return indicesBelow(place, adjacency.rowCount());
    if (!orders.contains(order)) {
      Array<int32_t> rows = order == RowOrder::Clustered ? clusteredOrder(place, adjacency)
                            : order == RowOrder::Components
                                ? componentOrder(place, adjacency)
                                : reverseCuthillMcKeeOrder(place, adjacency);
      synchronize(place);
      orders.emplace(order, rows);
    }
    return orders.at(order);
  }

  const Adjacency adjacency;
  std::optional<Adjacency> looped;
  std::map<RowOrder, Array<int32_t>> orders;
};

} // namespace

struct Graph::State {
  State(const Place &place, Adjacency adjacency)
      : device(place.device), sourceCount(adjacency.columnCount),
        destinationCount(adjacency.rowCount()), edgeCount(adjacency.edgeCount()),
        forward(std::move(adjacency)) {
    synchronize(place);
  }

  State(const Place &place, const QuickEdges &edges)
      : device(place.device), sourceCount(edges.sourceCount),
        destinationCount(edges.destinationCount), edgeCount(edges.size()), quick(edges) {}

  void checkPlace(const Place &place) const {
    auto nameOf = [](int ordinal) {
      return ordinal == Place::kHost ? "the CPU" : concat("GPU ", ordinal);
    };
    if (place.device != device)
      reject("the graph is on ", nameOf(device), ", but is used on ", nameOf(place.device));
  }

  Direction &directionFor(const Place &place, bool reversed) {
    if (!forward) {
      Adjacency sorted = quick->adjacency(place);
      synchronize(place);
      forward.emplace(std::move(sorted));
    }
    if (reversed && !backward)
      backward.emplace(transpose(place, forward->adjacency));
    return reversed ? *backward : *forward;
  }

  Plan build(const Place &place, const CheckedFormat &format) {
    Direction &direction = directionFor(place, format.reversed);
    const Adjacency &graph = direction.adjacencyFor(place, format.selfLoops);
    if (format.gather)
      return planGather(place, graph, direction.rowsIn(place, format.order), *format.gather);
    if (format.lockstep)
      return planLockstep(place, graph, *format.lockstep);
    if (format.tiles)
      return planTiles(place, graph, direction.rowsIn(place, format.order), *format.tiles);
    return {{{"offsets", graph.offsets.buffer()},
             {"columns", graph.columns.buffer()},
             {"edge_ids", graph.edgeIds.buffer()}},
            {}};
  }

  std::shared_ptr<const Plan> quickPlan(const Place &place, const CheckedFormat &format) {
    CaptureId capture = captureOn(place.stream);
    auto planFor = [&](bool reversed) -> std::shared_ptr<const Plan> & {
      // What a capture plans exists only in its replays; and captured edges change with each.
      bool isPlanned = !quick->completion->capture() && quickPlans[{reversed, format.selfLoops, 0}];
      return quickPlans[{reversed, format.selfLoops, isPlanned ? 0 : capture}];
    };
    std::shared_ptr<const Plan> &plan = planFor(format.reversed);
    if (plan)
      return plan;
    // Reversed edges are mostly a backward pass's, whose forward pass needs the others. And a small
    // sort costs its launches, whatever its size, so it may as well serve a later layer too.
    constexpr int64_t kMostSortedAhead = 1 << 17;
    bool bothWays =
        !planFor(!format.reversed) && (format.reversed || edgeCount <= kMostSortedAhead);
    std::vector<Plan> made = planQuickly(place, format.reversed ? quick->reversed() : *quick,
                                         format.selfLoops, bothWays);
    if (bothWays)
      planFor(!format.reversed) = std::make_shared<const Plan>(std::move(made[1]));
    return plan = std::make_shared<const Plan>(std::move(made[0]));
  }

  const int device;
  const int64_t sourceCount;
  const int64_t destinationCount;
  const int64_t edgeCount;
  const std::optional<QuickEdges> quick;
  /// Set before the graph is shared.
  std::optional<EdgeTypes> types;
  DerivedGraphs derived;
  std::mutex mutex;
  /// A quick graph has none until it needs a full plan.
  std::optional<Direction> forward;
  std::optional<Direction> backward;
  std::optional<Profile> profile;
  std::map<PlanFormat, std::shared_ptr<const Plan>> plans;
  /// By whether they are reversed and have self loops.
  std::map<std::tuple<bool, bool, CaptureId>, std::shared_ptr<const Plan>> quickPlans;
};

Graph::Graph(std::unique_ptr<State> state) : state(std::move(state)) {}
Graph::~Graph() = default;

std::shared_ptr<Graph> Graph::fromCsr(const Place &place, const TensorView &indptr,
                                      const TensorView &indices, int64_t sourceCount) {
  DeviceScope scope(place);
  return std::shared_ptr<Graph>(new Graph(
      std::make_unique<State>(place, Adjacency::fromCsr(place, indptr, indices, sourceCount))));
}

std::shared_ptr<Graph> Graph::fromEdges(const Place &place, const TensorView &sources,
                                        const TensorView &destinations, int64_t sourceCount,
                                        int64_t destinationCount, Effort effort,
                                        std::optional<EdgeTypes> types) {
  DeviceScope scope(place);
  auto make = [&](auto from) {
    return std::make_unique<State>(
        place, from(place, sources, destinations, sourceCount, destinationCount));
  };
  auto state = effort == Effort::Quick ? make(QuickEdges::copy) : make(Adjacency::fromEdges);
  state->types = std::move(types);
  return std::shared_ptr<Graph>(new Graph(std::move(state)));
}

std::shared_ptr<Graph> Graph::fromTypedEdges(const Place &place, const TensorView &sources,
                                             const TensorView &destinations,
                                             const TensorView &types, const GraphSize &size,
                                             Effort effort) {
  if (place.isGpu() && captureOn(place.stream))
    reject("a graph with types can't be made while a CUDA graph is being captured");
  DeviceScope scope(place);
  std::shared_ptr<Graph> graph =
      fromEdges(place, sources, destinations, size.sources, size.destinations, effort,
                EdgeTypes::copy(place, types, size.edges, size[Count::Types]));
  graph->check(place);
  return graph;
}

std::shared_ptr<Graph> Graph::fromQuickEdges(const Place &place, const QuickEdges &edges) {
  return std::shared_ptr<Graph>(new Graph(std::make_unique<State>(place, edges)));
}

std::shared_ptr<Graph> Graph::fromEdgeList(const Place &place, const EdgeList &edges,
                                           Effort effort) {
  Array<int32_t> sources = copyTo(place, edges.sources);
  Array<int32_t> destinations = copyTo(place, edges.destinations);
  if (edges.typeCount)
    return fromTypedEdges(place, viewOf(sources), viewOf(destinations),
                          viewOf(copyTo(place, edges.types)), edges.size(), effort);
  std::shared_ptr<Graph> graph = fromEdges(place, viewOf(sources), viewOf(destinations),
                                           edges.sourceCount, edges.destinationCount, effort);
  graph->check(place);
  return graph;
}

std::shared_ptr<Graph> Graph::transposed(const Place &place) const {
  state->checkPlace(place);
  DeviceScope scope(place);
  auto turned = isQuick()
                    ? std::make_unique<State>(place, state->quick->reversed())
                    : std::make_unique<State>(place, transpose(place, state->forward->adjacency));
  turned->types = state->types;
  return std::shared_ptr<Graph>(new Graph(std::move(turned)));
}

const EdgeTypes *Graph::types() const { return state->types ? &*state->types : nullptr; }

std::optional<int64_t> Graph::typeCount() const {
  return types() ? std::optional(types()->count) : std::nullopt;
}

const Graph &Graph::derived(const Place &place, Derivation step) const {
  state->checkPlace(place);
  DeviceScope scope(place);
  std::scoped_lock lock(state->mutex);
  if (!state->derived.contains(step)) {
    if (place.isGpu() && captureOn(place.stream))
      reject("a model that reads types can't be bound while a CUDA graph is being captured");
    state->derived.merge(derive(place, *this, step));
  }
  return *state->derived.at(step);
}

int Graph::device() const { return state->device; }
int64_t Graph::sourceCount() const { return state->sourceCount; }
int64_t Graph::destinationCount() const { return state->destinationCount; }
int64_t Graph::edgeCount() const { return state->edgeCount; }
bool Graph::isQuick() const { return state->quick.has_value(); }
const QuickEdges *Graph::quickEdges() const { return isQuick() ? &*state->quick : nullptr; }

void Graph::check(const Place &place) const {
  state->checkPlace(place);
  DeviceScope scope(place);
  if (isQuick())
    state->quick->check(place);
}

void Graph::expectEdges(const Place &place, const TensorView &sources,
                        const TensorView &destinations) const {
  state->checkPlace(place);
  if (!isQuick())
    reject("edges can be compared only with a quick graph");
  DeviceScope scope(place);
  state->quick->expect(place, sources, destinations);
}

void Graph::copyEdges(const Place &place, const TensorView &sources,
                      const TensorView &destinations) const {
  state->checkPlace(place);
  for (const TensorView *ends : {&sources, &destinations})
    if (ends->type != ElementType::I64 || ends->shape != Shape{edgeCount()})
      reject("the edges are copied to int64 vectors of ", edgeCount(), " elements, not to ",
             nameOf(ends->type), " of shape ", describe(ends->shape));
  DeviceScope scope(place);
  auto *from = static_cast<int64_t *>(sources.data);
  auto *to = static_cast<int64_t *>(destinations.data);
  if (isQuick())
    state->quick->copyTo(place, from, to);
  else
    state->forward->adjacency.copyTo(place, from, to);
}

EdgeList Graph::edgeList(const Place &place) const {
  state->checkPlace(place);
  DeviceScope scope(place);
  std::scoped_lock lock(state->mutex);
  const Adjacency &own = state->directionFor(place, false).adjacency;
  std::vector<int32_t> offsets = copyToHost(place, own.offsets);
  std::vector<int32_t> columns = copyToHost(place, own.columns);
  std::vector<int32_t> ids = copyToHost(place, own.edgeIds);
  EdgeList edges{sourceCount(), destinationCount(), std::vector<int32_t>(columns.size()),
                 std::vector<int32_t>(columns.size())};
  for (int32_t row = 0; row < destinationCount(); ++row)
    for (int32_t edge = offsets[row]; edge < offsets[row + 1]; ++edge) {
      int32_t id = ids.empty() ? edge : ids[edge];
      edges.sources[id] = columns[edge];
      edges.destinations[id] = row;
    }
  edges.typeCount = typeCount();
  if (types())
    edges.types = copyToHost(place, types()->ofEdges);
  return edges;
}

Profile Graph::profile(const Place &place) const {
  state->checkPlace(place);
  DeviceScope scope(place);
  std::scoped_lock lock(state->mutex);
  Direction &forward = state->directionFor(place, false);
  if (!state->profile) {
    Profile measured =
        measureProfile(place, forward.adjacency, forward.rowsIn(place, RowOrder::Clustered));
    if (types())
      addTypesToProfile(place, *this, measured);
    state->profile = measured;
  }
  return *state->profile;
}

std::shared_ptr<const Plan> Graph::plan(const Place &place, const PlanFormat &format) const {
  state->checkPlace(place);
  DeviceScope scope(place);
  std::scoped_lock lock(state->mutex);
  CheckedFormat checked(format);
  if (isQuick() && !checked.tiles && !checked.lockstep && checked.order == RowOrder::Given)
    return state->quickPlan(place, checked);
  std::shared_ptr<const Plan> &plan = state->plans[format];
  if (!plan) {
    if (isQuick())
      state->quick->check(place);
    auto built = std::make_shared<const Plan>(state->build(place, checked));
    synchronize(place);
    plan = std::move(built);
  }
  return plan;
}

size_t Graph::planBytes() const {
  std::scoped_lock lock(state->mutex);
  std::set<const void *> counted;
  if (!isQuick()) {
    const Adjacency &own = state->forward->adjacency;
    counted = {own.offsets.data(), own.columns.data(), own.edgeIds.data()};
  }
  size_t bytes = 0;
  auto count = [&](const Buffer &buffer) {
    if (counted.insert(buffer.data()).second)
      bytes += buffer.byteCount();
  };
  auto countPlans = [&](const auto &plans) {
    for (const auto &[format, plan] : plans)
      if (plan)
        for (const auto &[name, buffer] : plan->arrays)
          count(buffer);
  };
  countPlans(state->plans);
  countPlans(state->quickPlans);
  auto countEdges = [&](const Adjacency &edges) {
    for (const Array<int32_t> *array : {&edges.offsets, &edges.columns, &edges.edgeIds})
      count(array->buffer());
  };
  auto countDirection = [&](const Direction &direction) {
    countEdges(direction.adjacency);
    if (direction.looped)
      countEdges(*direction.looped);
    for (const auto &[order, rows] : direction.orders)
      count(rows.buffer());
  };
  for (const std::optional<Direction> *direction : {&state->forward, &state->backward})
    if (*direction)
      countDirection(**direction);
  // A derived graph's own arrays are part of what was planned for this one.
  for (const auto &[step, graph] : state->derived)
    bytes += graph->planBytes() + 2 * sizeof(int32_t) * graph->edgeCount();
  return bytes;
}

void Graph::releaseIdlePlans(std::span<const PlanFormat> kept) const {
  std::scoped_lock lock(state->mutex);
  std::erase_if(state->plans, [&](const auto &entry) {
    return entry.second.use_count() <= 1 && std::ranges::find(kept, entry.first) == kept.end();
  });
}

} // namespace gnn::runtime
