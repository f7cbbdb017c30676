#include "runtime/Graph/Planners.h"
#include "runtime/Graph/WindowKeys.h"

namespace gnn::runtime {

/// About this many edges are sorted to measure reuse.
constexpr int64_t kSampledEdges = 4 << 20;

/// The rows of every `stride`th window.
static Array<int32_t> sampleWindows(const Place &place, const Array<int32_t> &orderArray,
                                    int64_t height, int64_t stride) {
  const int32_t *order = orderArray.data();
  int64_t rowCount = orderArray.size();
  int64_t windowCount = divideRoundingUp(rowCount, height * stride);
  return tabulate<int32_t>(place, windowCount * height, [=] GNN_ANYWHERE(int64_t slot) {
    int64_t position = slot / height * stride * height + slot % height;
    return position < rowCount ? order[position] : -1;
  });
}

Profile measureProfile(const Place &place, const Adjacency &graph, const Array<int32_t> &order) {
  AdjacencyView view = graph.view();
  Profile profile;
  profile.destinations = graph.rowCount();
  profile.sources = graph.columnCount;
  profile.edges = graph.edgeCount();
  profile.maxDegree = maximumOf(place, graph.rowCount(), 0,
                                [=] GNN_ANYWHERE(int64_t row) { return view.degree(row); });

  // An odd stride doesn't fall into step with communities whose size is a power of two.
  int64_t stride = profile.edges / kSampledEdges | 1;
  int height = kProfiledWindowHeights.back();
  WindowKeys sample(place, graph, sampleWindows(place, order, height, stride), height);
  WindowKeysView edges = sample.view();
  int64_t sampled = sample.keys.size();
  for (size_t i = 0; i < kProfiledWindowHeights.size(); ++i) {
    int heightBits = bitsFor(kProfiledWindowHeights[i]);
    int64_t columns = offsetsOf(place, sampled, [=] GNN_ANYWHERE(int64_t edge) {
                        return edges.opensColumn(edge, heightBits);
                      }).total;
    profile.windowColumns[i] = sampled ? columns * profile.edges / sampled : profile.edges;
  }
  profile.clusteredColumns = profile.windowColumns;
  return profile;
}

} // namespace gnn::runtime
