#include "lib/GraphTool/Layout.h"

#include <algorithm>

namespace gnn::graph_tool {
namespace {

using namespace runtime;

/// Empty if the plan has no such array.
std::span<const int32_t> arrayOf(const Plan &plan, const std::string &name) {
  auto found = plan.arrays.find(name);
  if (found == plan.arrays.end())
    return {};
  const Buffer &buffer = found->second;
  return {static_cast<const int32_t *>(buffer.data()), buffer.byteCount() / sizeof(int32_t)};
}

PlanFormat tileFormat(const Schedule &schedule, bool clustered) {
  return {"tiles",
          {{"rows", schedule.tileRows}, {"columns", schedule.tileColumns}, {"order", clustered}}};
}

std::vector<int32_t> countTilesPerWindow(const Plan &plan, size_t windowCount) {
  std::vector<int32_t> counts(windowCount);
  std::span segments = arrayOf(plan, "segments");
  for (size_t at = 0; at < segments.size(); at += 4)
    counts[segments[at]] += segments[at + 2] - segments[at + 1];
  return counts;
}

} // namespace

Layout::Layout(const Graph &graph, const Schedule &schedule)
    : rowPlaces(graph.destinationCount()), columnPlaces(graph.edgeCount()),
      isTiled(graph.edgeCount(), true) {
  PlanFormat format = tileFormat(schedule, schedule.reorders);
  // No column has more edges than its window has rows, so a gather leaves them all out.
  format.parameters["min_edges"] = schedule.usesTiles() ? schedule.minEdges : schedule.tileRows + 1;
  format.parameters["sparse"] = schedule.sparse;
  format.parameters["weighted"] = 1;
  std::shared_ptr plan = graph.plan(Place(), format);
  for (int32_t edge : arrayOf(*plan, "rest_edge_ids"))
    isTiled[edge] = false;

  std::shared_ptr csr = graph.plan(Place(), {"csr", {}});
  std::span offsets = arrayOf(*csr, "offsets");
  std::span sources = arrayOf(*csr, "columns");
  std::span edgeIds = arrayOf(*csr, "edge_ids");
  std::span rows = arrayOf(*plan, "rows");
  std::span tileSources = arrayOf(*plan, "columns");
  std::vector<int32_t> placeOfSource(graph.sourceCount());
  int32_t rowsPlaced = 0;
  for (int32_t tiles : countTilesPerWindow(*plan, rows.size() / schedule.tileRows)) {
    int32_t place = 0;
    for (; place < tiles * schedule.tileColumns; ++place)
      if (tileSources[place] >= 0)
        placeOfSource[tileSources[place]] = place;
    tileSources = tileSources.subspan(place);

    std::map<int32_t, std::vector<int32_t>> gatheredBySource;
    for (int32_t row : rows.first(schedule.tileRows)) {
      if (row < 0)
        continue;
      rowPlaces[row] = rowsPlaced++;
      for (int32_t at = offsets[row]; at < offsets[row + 1]; ++at) {
        int32_t edge = edgeIds.empty() ? at : edgeIds[at];
        if (isTiled[edge])
          columnPlaces[edge] = placeOfSource[sources[at]];
        else
          gatheredBySource[sources[at]].push_back(edge);
      }
    }
    rows = rows.subspan(schedule.tileRows);
    for (const auto &[source, edges] : gatheredBySource) {
      for (int32_t edge : edges)
        columnPlaces[edge] = place;
      ++place;
    }
  }
}

int64_t Layout::tiledEdges() const { return std::count(isTiled.begin(), isTiled.end(), true); }

int64_t countCondensedTiles(const Graph &graph, const Schedule &schedule, bool clustered) {
  int64_t tiles = graph.plan(Place(), tileFormat(schedule, clustered))->count("tiles");
  graph.releaseIdlePlans();
  return tiles;
}

int64_t countPlainTiles(const EdgeList &edges, const Schedule &schedule) {
  std::vector<int64_t> tiles(edges.sources.size());
  for (size_t edge = 0; edge < tiles.size(); ++edge)
    tiles[edge] = int64_t{edges.destinations[edge] / schedule.tileRows} << 32 |
                  edges.sources[edge] / schedule.tileColumns;
  std::ranges::sort(tiles);
  return std::ranges::unique(tiles).begin() - tiles.begin();
}

} // namespace gnn::graph_tool
