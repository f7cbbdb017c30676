// Balanced block scheduling: heavy windows are split and light ones merged.

#include "runtime/Graph/Planners.h"
#include "runtime/Support/Error.h"

namespace gnn::runtime {
namespace {

/// A run of one window's tiles.
struct alignas(16) Segment {
  /// What it costs, in tiles: storing its sums is taken to cost one.
  GNN_ANYWHERE int32_t cost() const { return tileEnd - tileBegin + 1; }

  int32_t window;
  int32_t tileBegin;
  int32_t tileEnd;
  /// Its first row of partial sums, or -1 if it is the whole window.
  int32_t firstPartial;
};

/// One block's work. Its segments' tiles are consecutive.
struct alignas(16) Task {
  int32_t segmentBegin;
  int32_t segmentEnd;
  int32_t tileBegin;
  int32_t tileEnd;
};

Array<Segment> splitWindows(const Place &place, const Offsets &windowTiles, const int32_t *rows,
                            TileFormat format, Plan &plan) {
  int64_t windowCount = windowTiles.starts.size() - 1;
  const int32_t *tilesBefore = windowTiles.data();
  auto partsOf = [=] GNN_ANYWHERE(int64_t window) {
    return std::max(
        1, divideRoundingUp(tilesBefore[window + 1] - tilesBefore[window], format.taskTiles));
  };
  Offsets windowSegments = offsetsOf(place, windowCount, partsOf);
  Offsets windowPartials = offsetsOf(place, windowCount, [=] GNN_ANYWHERE(int64_t window) {
    return partsOf(window) > 1 ? partsOf(window) : 0;
  });
  Offsets windowSplits = offsetsOf(
      place, windowCount, [=] GNN_ANYWHERE(int64_t window) { return partsOf(window) > 1; });
  int64_t partialCount = int64_t{windowPartials.total} * format.rows;
  if (partialCount > kMostElements)
    reject("the graph is too large for tasks of ", format.taskTiles, " tiles");
  const int32_t *segmentsBefore = windowSegments.data();
  const int32_t *partialsBefore = windowPartials.data();
  const int32_t *splitsBefore = windowSplits.data();

  auto splitRows = tabulate<SplitRow>(
      place, int64_t{windowSplits.total} * format.rows, [=] GNN_ANYWHERE(int64_t index) {
        int64_t window = runOf(splitsBefore, windowCount, index / format.rows);
        auto row = static_cast<int32_t>(index % format.rows);
        return SplitRow{rows[window * format.rows + row],
                        partialsBefore[window] * format.rows + row, partsOf(window), format.rows};
      });
  plan.arrays["split_rows"] = splitRows.buffer();
  plan.counts["split_rows"] = splitRows.size();
  plan.counts["partials"] = partialCount;

  return tabulate<Segment>(place, windowSegments.total, [=] GNN_ANYWHERE(int64_t index) {
    int32_t window = runOf(segmentsBefore, windowCount, index);
    int32_t part = static_cast<int32_t>(index) - segmentsBefore[window];
    int32_t parts = partsOf(window);
    int64_t tiles = tilesBefore[window + 1] - tilesBefore[window];
    return Segment{window, tilesBefore[window] + static_cast<int32_t>(tiles * part / parts),
                   tilesBefore[window] + static_cast<int32_t>(tiles * (part + 1) / parts),
                   parts > 1 ? (partialsBefore[window] + part) * format.rows : -1};
  });
}

Array<Task> mergeSegments(const Place &place, const Array<Segment> &segmentArray,
                          int32_t taskTiles) {
  const Segment *segments = segmentArray.data();
  int64_t segmentCount = segmentArray.size();
  Offsets opened = offsetsOf(place, segmentCount, [=] GNN_ANYWHERE(int64_t index) {
    auto isHeavy = [&](int64_t at) { return 2 * segments[at].cost() > taskTiles; };
    auto shareOf = [&](int64_t at) { return (segments[at].tileBegin + at) / taskTiles; };
    return index == 0 || isHeavy(index) || isHeavy(index - 1) ||
           shareOf(index) != shareOf(index - 1);
  });
  const int32_t *openedBefore = opened.data();
  return tabulate<Task>(place, opened.total, [=] GNN_ANYWHERE(int64_t task) {
    int32_t begin = runOf(openedBefore, segmentCount, task);
    int32_t end = runOf(openedBefore, segmentCount, task + 1);
    return Task{begin, end, segments[begin].tileBegin, segments[end - 1].tileEnd};
  });
}

} // namespace

void planTileTasks(const Place &place, const Offsets &windowTiles, const Array<int32_t> &rows,
                   const TileFormat &format, Plan &plan) {
  Array<Segment> segments = splitWindows(place, windowTiles, rows.data(), format, plan);
  Array<Task> tasks = mergeSegments(place, segments, format.taskTiles);
  plan.arrays["segments"] = segments.buffer();
  plan.arrays["tasks"] = tasks.buffer();
  plan.counts["tasks"] = tasks.size();
}

} // namespace gnn::runtime
