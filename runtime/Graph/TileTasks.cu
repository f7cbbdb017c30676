// Balanced block scheduling: heavy windows are split and light ones merged.

#include "runtime/Graph/BlockOrder.h"
#include "runtime/Graph/Planners.h"
#include "runtime/Support/Error.h"

namespace gnn::runtime {
namespace {

/// About how many blocks a large GPU runs together.
constexpr int64_t kTasksAtOnce = 512;

/// A run of one window's tiles.
struct alignas(16) Segment {
  int32_t window;
  int32_t tileBegin;
  int32_t tileEnd;
  /// Its first row of partial sums, or -1 if it is the whole window.
  int32_t firstPartial;
};

/// Which of its window's segments one is. It gathers that share of each row's other edges.
struct alignas(8) Share {
  int32_t part;
  int32_t parts;
};

/// One block's work. Its segments' tiles are consecutive.
struct alignas(16) Task {
  int32_t segmentBegin;
  int32_t segmentEnd;
  int32_t tileBegin;
  int32_t tileEnd;
};

struct Windows {
  GNN_ANYWHERE int32_t tiles(int64_t window) const {
    return tilesBefore[window + 1] - tilesBefore[window];
  }
  /// In tiles: a gathered edge reads a feature row, as a tile's column does.
  GNN_ANYWHERE int32_t cost(int64_t window) const {
    int32_t rest = restOffsets
                       ? restOffsets[(window + 1) * format.rows] - restOffsets[window * format.rows]
                       : 0;
    return tiles(window) + rest / format.columns;
  }
  GNN_ANYWHERE int32_t parts(int64_t window) const {
    // Tensor Cores truncate as they add, so even a block with a whole window sums it in parts.
    constexpr int32_t kLongestSum = 2048;
    int32_t most = format.taskTiles ? format.taskTiles : kLongestSum / format.columns;
    return std::max(1, divideRoundingUp(cost(window), most));
  }

  int64_t count;
  const int32_t *tilesBefore;
  const int32_t *restOffsets;
  TileFormat format;
};

/// Lists the split windows' rows, and returns the segments that hold partial sums before each.
Offsets addSplitRows(const Place &place, Windows windows, const int32_t *rows, Plan &plan) {
  int32_t height = windows.format.rows;
  Offsets partials = offsetsOf(place, windows.count, [=] GNN_ANYWHERE(int64_t window) {
    return windows.parts(window) > 1 ? windows.parts(window) : 0;
  });
  Offsets splits = offsetsOf(
      place, windows.count, [=] GNN_ANYWHERE(int64_t window) { return windows.parts(window) > 1; });
  plan.counts["partials"] = int64_t{partials.total} * height;
  if (plan.counts["partials"] > kMostElements)
    reject("the graph is too large for tasks of ", windows.format.taskTiles, " tiles");
  const int32_t *partialsBefore = partials.data();
  const int32_t *splitsBefore = splits.data();
  auto splitRows =
      tabulate<SplitRow>(place, int64_t{splits.total} * height, [=] GNN_ANYWHERE(int64_t index) {
        int64_t window = runOf(splitsBefore, windows.count, index / height);
        auto row = static_cast<int32_t>(index % height);
        return SplitRow{rows[window * height + row], partialsBefore[window] * height + row,
                        windows.parts(window), height};
      });
  plan.arrays["split_rows"] = splitRows.buffer();
  plan.counts["split_rows"] = splitRows.size();
  return partials;
}

Array<Segment> splitWindows(const Place &place, Windows windows, const Offsets &partials,
                            Plan &plan) {
  Offsets windowSegments = offsetsOf(
      place, windows.count, [=] GNN_ANYWHERE(int64_t window) { return windows.parts(window); });
  const int32_t *segmentsBefore = windowSegments.data();
  const int32_t *partialsBefore = partials.data();
  Array<Share> shareArray(place, windowSegments.total);
  Share *shares = shareArray.data();
  plan.arrays["shares"] = shareArray.buffer();
  return tabulate<Segment>(place, windowSegments.total, [=] GNN_ANYWHERE(int64_t index) {
    int32_t window = runOf(segmentsBefore, windows.count, index);
    int32_t part = static_cast<int32_t>(index) - segmentsBefore[window];
    int32_t parts = windows.parts(window);
    shares[index] = {part, parts};
    auto tileAt = [&](int64_t boundary) {
      return windows.tilesBefore[window] +
             static_cast<int32_t>(windows.tiles(window) * boundary / parts);
    };
    return Segment{window, tileAt(part), tileAt(part + 1),
                   parts > 1 ? (partialsBefore[window] + part) * windows.format.rows : -1};
  });
}

Array<Task> mergeSegments(const Place &place, Windows windows, const Array<Segment> &segmentArray) {
  const Segment *segments = segmentArray.data();
  int64_t segmentCount = segmentArray.size();
  int32_t taskTiles = windows.format.taskTiles;
  int32_t mergeTiles = windows.format.mergeTiles ? windows.format.mergeTiles : taskTiles;
  // Storing a segment's sums is taken to cost a tile.
  Offsets costs = offsetsOf(place, segmentCount, [=] GNN_ANYWHERE(int64_t index) {
    return windows.cost(segments[index].window) / windows.parts(segments[index].window) + 1;
  });
  const int32_t *costBefore = costs.data();
  Offsets opened = offsetsOf(place, segmentCount, [=] GNN_ANYWHERE(int64_t index) {
    if (taskTiles == 0)
      return index == 0 || segments[index].window != segments[index - 1].window;
    auto isHeavy = [&](int64_t at) {
      return 2 * (costBefore[at + 1] - costBefore[at]) > mergeTiles;
    };
    return index == 0 || isHeavy(index) || isHeavy(index - 1) ||
           costBefore[index] / mergeTiles != costBefore[index - 1] / mergeTiles;
  });
  const int32_t *openedBefore = opened.data();
  auto firstOf = [=] GNN_ANYWHERE(int64_t task) { return runOf(openedBefore, segmentCount, task); };
  Offsets times = offsetsOf(place, opened.total, [=] GNN_ANYWHERE(int64_t task) {
    return costBefore[firstOf(task + 1)] - costBefore[firstOf(task)];
  });
  Array<int32_t> orderArray = orderBlocks(place, times, kTasksAtOnce);
  const int32_t *order = orderArray.data();
  return tabulate<Task>(place, opened.total, [=] GNN_ANYWHERE(int64_t block) {
    int32_t begin = firstOf(order[block]), end = firstOf(order[block] + 1);
    return Task{begin, end, segments[begin].tileBegin, segments[end - 1].tileEnd};
  });
}

} // namespace

void planTileTasks(const Place &place, const Offsets &windowTiles,
                   const Array<int32_t> &restOffsets, const Array<int32_t> &rows,
                   const TileFormat &format, Plan &plan) {
  Windows windows{windowTiles.starts.size() - 1, windowTiles.data(), restOffsets.data(), format};
  Offsets partials = addSplitRows(place, windows, rows.data(), plan);
  Array<Segment> segments = splitWindows(place, windows, partials, plan);
  Array<Task> tasks = mergeSegments(place, windows, segments);
  plan.arrays["segments"] = segments.buffer();
  plan.arrays["tasks"] = tasks.buffer();
  plan.counts["tasks"] = tasks.size();
}

} // namespace gnn::runtime
