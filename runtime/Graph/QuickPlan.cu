#include "runtime/Graph/IndexArray.h"
#include "runtime/Graph/PairSort.h"
#include "runtime/Graph/Planners.h"
#include "runtime/Graph/QuickEdges.h"
#include "runtime/Support/Completion.h"

#include <cmath>

namespace gnn::runtime {
namespace {

/// The most items that a block reads.
constexpr int64_t kMostGroups = 1024;
/// Kernels that add a piece up plainly keep float32 accuracy over this many edges.
constexpr int32_t kLongestPiece = 1024;

/// Edges to a slot: enough slots to fill a GPU, but so few that idle ones cost little.
int32_t strideFor(int64_t edgeCount) {
  return static_cast<int32_t>(std::bit_ceil(std::clamp<uint64_t>(edgeCount >> 14, 32, 256)));
}

/// Writes a plan from the edges' sorted rows. Nothing needs a scan, since a row's edges say where
/// its items go: there is a slot at every `stride`-th edge, for a piece of the row that is there.
struct Writer {
  GNN_ANYWHERE int32_t rowOf(int64_t edge) const {
    return static_cast<int32_t>(keys[edge] - firstKey);
  }

  GNN_ANYWHERE int32_t startOf(int64_t row) const {
    return firstWhere(edgeCount, [&](int64_t edge) { return rowOf(edge) >= row; });
  }

  GNN_ANYWHERE void writeEdge(int64_t edge) const {
    int32_t id = ids[edge];
    bool isLoop = id >= userEdgeCount;
    columns[edge] = isLoop ? id - userEdgeCount : sources[id];
    edgeIds[edge] = isLoop ? loopIds[id - userEdgeCount] : id;
  }

  GNN_ANYWHERE void writeRow(int32_t row) const {
    int32_t begin = offsets[row] = startOf(row);
    int32_t degree = firstWhere(std::min(edgeCount - begin, 2 * stride + 1),
                                [&](int64_t edge) { return rowOf(begin + edge) > row; });
    items[slotCount + row] = degree > 2 * stride ? Item{} : Item{row, begin, begin + degree, 2};
  }

  GNN_ANYWHERE void writeSlot(int32_t slot) const {
    int32_t row = rowOf(int64_t{slot} * stride);
    int32_t begin = startOf(row);
    int32_t end = startOf(row + 1);
    int32_t degree = end - begin;
    int32_t first = divideRoundingUp(begin, stride);
    int32_t parts = 0;
    if (row < rowCount && degree > 2 * stride) {
      // One group adds a piece's edges, and then one adds the pieces: a root balances the two.
      auto wanted = std::max(static_cast<int32_t>(sqrt(2.0 * degree)), degree / kLongestPiece + 1);
      parts = std::min(wanted, divideRoundingUp(end, stride) - first);
    }
    int32_t part = slot - first;
    auto edgeAt = [&](int64_t cut) { return begin + static_cast<int32_t>(cut * degree / parts); };
    items[slot] = part < parts ? Item{~slot, edgeAt(part), edgeAt(part + 1), 2} : Item{};
    partialRows[slot] = row;
    // A split row has two slots or more, so one of its first two is even.
    if (slot % 2 == 0)
      splitRows[slot / 2] = {parts > 0 && part < 2 ? row : -1, first, parts, 1};
  }

  GNN_ANYWHERE void operator()(int64_t index) const {
    if (index < slotCount)
      writeSlot(static_cast<int32_t>(index));
    if (index < rowCount)
      writeRow(static_cast<int32_t>(index));
    else if (slotCount + index < paddedItemCount)
      items[slotCount + index] = {};
    if (index == rowCount)
      offsets[rowCount] = startOf(rowCount);
    if (index < edgeCount)
      writeEdge(index);
  }

  /// Gives an edge, or a loop after them, the key of its row. One to leave out goes past the last.
  GNN_ANYWHERE void writeKey(int64_t edge) const {
    ids[edge] = static_cast<int32_t>(edge);
    if (edge >= userEdgeCount) {
      keys[edge] = firstKey + static_cast<uint32_t>(edge - userEdgeCount);
      return;
    }
    // The copy holds anything at all if it was captured, and hasn't been replayed.
    auto source = static_cast<uint32_t>(sources[edge]);
    auto row = static_cast<uint32_t>(destinations[edge]);
    bool isValid =
        source < static_cast<uint32_t>(columnCount) && row < static_cast<uint32_t>(rowCount);
    bool isReplaced = isValid && loopIds && source == row;
    if (isReplaced)
      raiseTo(&loopIds[row], static_cast<int32_t>(edge));
    keys[edge] = firstKey + (isValid && !isReplaced ? row : rowCount);
  }

  int64_t indexCount() const {
    return std::max<int64_t>({edgeCount, rowCount + 1, paddedItemCount - slotCount});
  }

  int32_t rowCount;
  int32_t columnCount;
  int32_t userEdgeCount;
  /// With the added loops, and the edges that are left out.
  int32_t edgeCount;
  int32_t stride;
  int32_t slotCount;
  int64_t paddedItemCount;
  const int32_t *sources;
  const int32_t *destinations;
  int32_t *offsets;
  int32_t *columns;
  int32_t *edgeIds;
  Item *items;
  int32_t *partialRows;
  SplitRow *splitRows;
  int32_t *loopIds = nullptr;
  /// Its part of a sort, and the key of its first row there.
  uint32_t *keys = nullptr;
  int32_t *ids = nullptr;
  uint32_t firstKey = 0;
};

template <typename T>
T *as(const Buffer &buffer) {
  return static_cast<T *>(buffer.data());
}

/// Allocates a plan, and returns its writer.
Writer layOut(const Place &place, const QuickEdges &edges, int64_t loopCount, Plan &plan) {
  int64_t rowCount = edges.destinationCount;
  int64_t edgeCount = edges.size() + loopCount;
  checkCount(edgeCount, "edges and self loops");
  int32_t stride = strideFor(edgeCount);
  // Even an idle item reads the first row's values, so with no rows there must be no items.
  int64_t slotCount =
      rowCount > 0 && edgeCount > 2 * stride ? divideRoundingUp<int64_t>(edgeCount, stride) : 0;
  int64_t splitCount = divideRoundingUp<int64_t>(slotCount, 2);
  int64_t paddedItemCount = divideRoundingUp(slotCount + rowCount, kMostGroups) * kMostGroups;
  checkCount(slotCount + rowCount, "rows and pieces of rows");

  constexpr size_t kWord = sizeof(int32_t);
  std::vector<Buffer> memory = Buffer::several(
      place, {(rowCount + 1) * kWord, edgeCount * kWord, edgeCount * kWord,
              paddedItemCount * sizeof(Item), slotCount * kWord, splitCount * sizeof(SplitRow)});
  plan = {{{"offsets", memory[0]},
           {"columns", memory[1]},
           {"edge_ids", memory[2]},
           {"items", memory[3]},
           {"partial_rows", memory[4]},
           {"split_rows", memory[5]}},
          {{"items", slotCount + rowCount},
           {"split_rows", splitCount},
           {"partials", slotCount},
           {"edge_ids", edgeCount}},
          nullptr,
          {edges.sources, edges.destinations}};
  return {static_cast<int32_t>(rowCount),
          static_cast<int32_t>(edges.sourceCount),
          static_cast<int32_t>(edges.size()),
          static_cast<int32_t>(edgeCount),
          stride,
          static_cast<int32_t>(slotCount),
          paddedItemCount,
          as<int32_t>(edges.sources),
          as<int32_t>(edges.destinations),
          as<int32_t>(memory[0]),
          as<int32_t>(memory[1]),
          as<int32_t>(memory[2]),
          as<Item>(memory[3]),
          as<int32_t>(memory[4]),
          as<SplitRow>(memory[5])};
}

/// The writers of one plan, or of two that have as many edges and share a sort.
struct Writers {
  void point(const PairSort &sort) {
    for (int i = 0; i < count; ++i) {
      each[i].keys = sort.keys() + int64_t{i} * each[i].edgeCount;
      each[i].ids = sort.values() + int64_t{i} * each[i].edgeCount;
    }
  }

  Writer each[2];
  int count;
};

} // namespace

std::vector<Plan> planQuickly(const Place &place, const QuickEdges &edges, bool selfLoops,
                              bool bothWays) {
  int64_t loopCount = selfLoops ? std::min(edges.sourceCount, edges.destinationCount) : 0;
  std::vector<Plan> plans(bothWays ? 2 : 1);
  Writers writers{{}, static_cast<int>(plans.size())};
  int64_t keyCount = 0;
  int64_t indexCount = 0;
  for (int i = 0; i < writers.count; ++i) {
    Writer &writer = writers.each[i];
    writer = layOut(place, i == 0 ? edges : edges.reversed(), loopCount, plans[i]);
    writer.firstKey = static_cast<uint32_t>(keyCount);
    keyCount += writer.rowCount + 1;
    indexCount = std::max(indexCount, writer.indexCount());
  }
  int64_t edgeCount = writers.each[0].edgeCount;
  PairSort sort(place, writers.count * edgeCount, bitsFor(keyCount), loopCount);
  writers.each[0].loopIds = writers.each[1].loopIds = as<int32_t>(sort.spare());
  edges.completion->precede(place.stream);
  fillBytes(place, sort.spare(), 0xFF);

  writers.point(sort);
  forEach(place, edgeCount, [=] GNN_ANYWHERE(int64_t edge) {
    writers.each[0].writeKey(edge);
    if (writers.count > 1)
      writers.each[1].writeKey(edge);
  });
  sort.run();
  writers.point(sort);
  forEach(place, writers.count * indexCount, [=] GNN_ANYWHERE(int64_t index) {
    if (index < indexCount)
      writers.each[0](index);
    else
      writers.each[1](index - indexCount);
  });
  auto completion = std::make_shared<Completion>(place);
  for (Plan &plan : plans)
    plan.completion = completion;
  return plans;
}

} // namespace gnn::runtime
