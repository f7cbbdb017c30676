#include "runtime/Graph/Graph.h"

#include "runtime/Graph/Planners.h"
#include "runtime/Support/Error.h"

#include <mutex>
#include <optional>

namespace gnn::runtime {
namespace {

/// Hands out a format's parameters, checked: a saved executable may hold anything.
class FormatReader {
public:
  explicit FormatReader(PlanFormat format) : unread(std::move(format)) {}

  int32_t count(const std::string &name, int64_t least = 1, int64_t most = 1 << 24) {
    auto entry = unread.parameters.extract(name);
    if (!entry)
      reject("a '", unread.kind, "' plan needs the parameter '", name, "'");
    if (entry.mapped() < least || entry.mapped() > most)
      reject("plan parameter '", name, "' must be from ", least, " to ", most, ", but is ",
             entry.mapped());
    return static_cast<int32_t>(entry.mapped());
  }

  int32_t powerOfTwo(const std::string &name, int64_t least, int64_t most) {
    int32_t value = count(name, least, most);
    if (!std::has_single_bit(static_cast<uint32_t>(value)))
      reject("plan parameter '", name, "' must be a power of two, but is ", value);
    return value;
  }

  /// A flag that is left out is off.
  bool flag(const std::string &name) {
    return unread.parameters.contains(name) && count(name, 0, 1);
  }

  void finish() const {
    if (!unread.parameters.empty())
      reject("a '", unread.kind, "' plan has no parameter '", unread.parameters.begin()->first,
             "'");
  }

private:
  PlanFormat unread;
};

template <typename T>
std::vector<T> copyToHost(const Place &place, const Array<T> &array) {
  std::vector<T> result(array.size());
  copyAndWait(place, result.data(), array.data(), array.buffer().byteCount());
  return result;
}

Array<int32_t> copyTo(const Place &place, const std::vector<int32_t> &values) {
  Array<int32_t> result(place, std::ssize(values));
  copyAndWait(place, result.data(), values.data(), result.buffer().byteCount());
  return result;
}

} // namespace

struct Graph::State {
  State(const Place &place, Adjacency adjacency)
      : device(place.device), adjacency(std::move(adjacency)) {
    synchronize(place);
  }

  void checkPlace(const Place &place) const {
    auto nameOf = [](int ordinal) {
      return ordinal == Place::kHost ? "the CPU" : concat("GPU ", ordinal);
    };
    if (place.device != device)
      reject("the graph is on ", nameOf(device), ", but is used on ", nameOf(place.device));
  }

  const Adjacency &adjacencyFor(const Place &place, bool selfLoops) {
    if (!selfLoops)
      return adjacency;
    if (!looped)
      looped = withSelfLoops(place, adjacency);
    return *looped;
  }

  Plan build(const Place &place, const PlanFormat &format) {
    FormatReader reader(format);
    const Adjacency &graph = adjacencyFor(place, reader.flag("self_loops"));
    if (format.kind == "offsets") {
      reader.finish();
      return {{{"offsets", graph.offsets.buffer()}}, {}};
    }
    if (format.kind == "gather") {
      GatherFormat gather{reader.powerOfTwo("groups", 1, 1024), reader.count("piece"),
                          reader.count("split"), reader.count("sort_span")};
      reader.finish();
      return planGather(place, graph, indicesBelow(place, graph.rowCount()), gather);
    }
    if (format.kind == "tiles") {
      TileFormat tiles{reader.powerOfTwo("rows", 16, 256), reader.powerOfTwo("columns", 16, 128),
                       reader.count("task_tiles")};
      reader.finish();
      return planTiles(place, graph, indicesBelow(place, graph.rowCount()), tiles);
    }
    reject("unknown kind of plan '", format.kind, "'");
  }

  const int device;
  const Adjacency adjacency;
  std::mutex mutex;
  std::optional<Adjacency> looped;
  std::optional<Profile> profile;
  std::map<PlanFormat, std::shared_ptr<const Plan>> plans;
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
                                        int64_t destinationCount) {
  DeviceScope scope(place);
  return std::shared_ptr<Graph>(new Graph(std::make_unique<State>(
      place, Adjacency::fromEdges(place, sources, destinations, sourceCount, destinationCount))));
}

std::shared_ptr<Graph> Graph::fromEdgeList(const Place &place, const EdgeList &edges) {
  Array<int32_t> sources = copyTo(place, edges.sources);
  Array<int32_t> destinations = copyTo(place, edges.destinations);
  return fromEdges(place, {sources.data(), ElementType::I32, {sources.size()}},
                   {destinations.data(), ElementType::I32, {destinations.size()}},
                   edges.sourceCount, edges.destinationCount);
}

int Graph::device() const { return state->device; }
int64_t Graph::sourceCount() const { return state->adjacency.columnCount; }
int64_t Graph::destinationCount() const { return state->adjacency.rowCount(); }
int64_t Graph::edgeCount() const { return state->adjacency.edgeCount(); }

EdgeList Graph::edgeList(const Place &place) const {
  state->checkPlace(place);
  std::vector<int32_t> offsets = copyToHost(place, state->adjacency.offsets);
  std::vector<int32_t> columns = copyToHost(place, state->adjacency.columns);
  std::vector<int32_t> ids = copyToHost(place, state->adjacency.edgeIds);
  EdgeList edges{sourceCount(), destinationCount(), std::vector<int32_t>(columns.size()),
                 std::vector<int32_t>(columns.size())};
  for (int32_t row = 0; row < destinationCount(); ++row)
    for (int32_t edge = offsets[row]; edge < offsets[row + 1]; ++edge) {
      int32_t id = ids.empty() ? edge : ids[edge];
      edges.sources[id] = columns[edge];
      edges.destinations[id] = row;
    }
  return edges;
}

Profile Graph::profile(const Place &place) const {
  state->checkPlace(place);
  DeviceScope scope(place);
  std::scoped_lock lock(state->mutex);
  if (!state->profile)
    state->profile =
        measureProfile(place, state->adjacency, indicesBelow(place, destinationCount()));
  return *state->profile;
}

std::shared_ptr<const Plan> Graph::plan(const Place &place, const PlanFormat &format) const {
  state->checkPlace(place);
  DeviceScope scope(place);
  std::scoped_lock lock(state->mutex);
  std::shared_ptr<const Plan> &plan = state->plans[format];
  if (!plan) {
    auto built = std::make_shared<const Plan>(state->build(place, format));
    synchronize(place);
    plan = std::move(built);
  }
  return plan;
}

} // namespace gnn::runtime
