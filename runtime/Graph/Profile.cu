#include "runtime/Graph/Hashing.h"
#include "runtime/Graph/Orders.h"
#include "runtime/Graph/Planners.h"

namespace gnn::runtime {

/// Up to this many (window, column) pairs are counted exactly.
constexpr int64_t kCountedPairs = 1 << 19;

// Pairs are sampled by their hash, so each is as likely to count as any other, however skewed the
// degrees and wherever the heavy windows lie.
int64_t countWindowColumns(const Place &place, const Adjacency &adjacency,
                           const Array<int32_t> &order, int height, int64_t most) {
  using Hash = unsigned long long;
  if (most == 0)
    return 0;
  int64_t thinning = divideRoundingUp(most, kCountedPairs);
  Hash lastSampled = (kVacant<Hash> - 1) / thinning;
  int64_t slotCount = int64_t{2} << bitsFor(std::min(most, kCountedPairs));
  Array<Hash> slotArray = filled(place, slotCount, kVacant<Hash>);
  Hash *slots = slotArray.data();

  AdjacencyView graph = adjacency.view();
  Array<int32_t> positionArray = positionsIn(place, order);
  const int32_t *positions = positionArray.data();
  int heightBits = bitsFor(height);
  forEachInRuns(place, graph.offsets, graph.rowCount, adjacency.edgeCount(),
                [=] GNN_ANYWHERE(int32_t row, int64_t edge) {
                  Hash hash = scramble(positions[row] >> heightBits, graph.columns[edge]);
                  if (hash > lastSampled)
                    return;
                  for (int64_t probe = 0; probe < slotCount; ++probe)
                    if (claim(&slots[(hash + probe) & (slotCount - 1)], hash))
                      return;
                });
  int64_t sampled = offsetsOf(place, slotCount, [=] GNN_ANYWHERE(int64_t slot) {
                      return slots[slot] != kVacant<Hash>;
                    }).total;
  return std::clamp<int64_t>(sampled * thinning, 1, most);
}

static WindowColumns countAtEachHeight(const Place &place, const Adjacency &graph,
                                       const Array<int32_t> &order) {
  WindowColumns counts;
  int64_t most = graph.edgeCount();
  for (size_t i = 0; i < counts.size(); ++i) {
    int height = kProfiledWindowHeights[i];
    most = std::min(most, divideRoundingUp<int64_t>(graph.rowCount(), height) * graph.columnCount);
    // Joining windows never adds columns, and adds nothing at all once there is only one.
    if (i == 0 || graph.rowCount() > kProfiledWindowHeights[i - 1])
      most = countWindowColumns(place, graph, order, height, most);
    counts[i] = most;
  }
  return counts;
}

/// Taken for 0 unless it stands out from the sample's error.
static int64_t countRepeats(const Place &place, const Adjacency &graph,
                            const Array<int32_t> &order) {
  int64_t edges = graph.edgeCount();
  int64_t repeats = edges - countWindowColumns(place, graph, order, /*height=*/1, edges);
  return edges <= kCountedPairs || repeats > edges / 100 ? repeats : 0;
}

Profile measureProfile(const Place &place, const Adjacency &graph,
                       const Array<int32_t> &clustered) {
  AdjacencyView view = graph.view();
  Profile profile;
  profile.destinations = graph.rowCount();
  profile.sources = graph.columnCount;
  profile.edges = graph.edgeCount();
  profile.maxDegree = maximumOf(place, graph.rowCount(), 0,
                                [=] GNN_ANYWHERE(int64_t row) { return view.degree(row); });
  profile.windowColumns = countAtEachHeight(place, graph, indicesBelow(place, graph.rowCount()));
  profile.clusteredColumns = countAtEachHeight(place, graph, clustered);
  profile.repeats = countRepeats(place, graph, clustered);
  return profile;
}

} // namespace gnn::runtime
