#include "runtime/Graph/Planners.h"

#include "runtime/Support/Error.h"

namespace gnn::runtime {
namespace {

/// A row's edges are dealt to its pieces in turn, so that each piece spans all the sources.
struct Pieces {
  GNN_ANYWHERE int32_t countOf(int64_t row) const {
    return graph.degree(row) > longest ? divideRoundingUp(graph.degree(row), longest) : 1;
  }

  AdjacencyView graph;
  int32_t longest;
};

/// Deals the pieces to the groups, longest first, and back and forth. So the groups get about
/// equally many edges, and stay level with each other.
struct Dealing {
  GNN_ANYWHERE int32_t slotOf(int32_t piece) const { return ranks[piece] / groups; }
  GNN_ANYWHERE int32_t groupOf(int32_t piece) const {
    int32_t place = ranks[piece] % groups;
    return slotOf(piece) % 2 ? groups - 1 - place : place;
  }

  const int32_t *ranks;
  int32_t groups;
};

Array<int32_t> rankByLength(const Place &place, Pieces pieces, const Offsets &rowPieces) {
  const int32_t *piecesBefore = rowPieces.data();
  auto keys = tabulate<uint64_t>(place, rowPieces.total, [=] GNN_ANYWHERE(int64_t piece) {
    int32_t row = runOf(piecesBefore, pieces.graph.rowCount, piece);
    auto skipped = static_cast<int32_t>(piece - piecesBefore[row]);
    return static_cast<uint64_t>(
        pieces.longest - divideRoundingUp(pieces.graph.degree(row) - skipped, pieces.countOf(row)));
  });
  Array<int32_t> order = indicesBelow(place, rowPieces.total);
  sortPairs(place, keys, order, bitsFor(pieces.longest + 1));
  return positionsIn(place, order);
}

void addTargets(const Place &place, Pieces pieces, const Offsets &rowPieces, Dealing dealing,
                int32_t slots, Plan &plan) {
  int64_t rowCount = pieces.graph.rowCount;
  Offsets rowPartials = offsetsOf(place, rowCount, [=] GNN_ANYWHERE(int64_t row) {
    return pieces.countOf(row) > 1 ? pieces.countOf(row) : 0;
  });
  Offsets rowSplits =
      offsetsOf(place, rowCount, [=] GNN_ANYWHERE(int64_t row) { return pieces.countOf(row) > 1; });
  Array<int32_t> targetArray = filled(place, int64_t{dealing.groups} * slots, kNoTarget);
  Array<SplitRow> splitArray(place, rowSplits.total);
  const int32_t *piecesBefore = rowPieces.data();
  const int32_t *partialsBefore = rowPartials.data();
  const int32_t *splitsBefore = rowSplits.data();
  int32_t *targets = targetArray.data();
  SplitRow *splitRows = splitArray.data();
  forEachInRuns(place, piecesBefore, rowCount, rowPieces.total,
                [=] GNN_ANYWHERE(int32_t row, int32_t piece) {
                  int32_t count = pieces.countOf(row), part = piece - piecesBefore[row];
                  targets[dealing.groupOf(piece) * slots + dealing.slotOf(piece)] =
                      count > 1 ? ~(partialsBefore[row] + part) : row;
                  if (count > 1 && part == 0)
                    splitRows[splitsBefore[row]] = {row, partialsBefore[row], count, 1};
                });
  plan.arrays.insert({{"targets", targetArray.buffer()}, {"split_rows", splitArray.buffer()}});
  plan.counts.insert({{"split_rows", rowSplits.total}, {"partials", rowPartials.total}});
}

void addEdges(const Place &place, const Adjacency &adjacency, Pieces pieces,
              const Offsets &rowPieces, Dealing dealing, Plan &plan) {
  AdjacencyView graph = pieces.graph;
  int64_t edgeCount = adjacency.edgeCount();
  int columnBits = bitsFor(adjacency.columnCount);
  const int32_t *piecesBefore = rowPieces.data();
  Array<uint64_t> keyArray(place, edgeCount);
  Array<uint8_t> edgeSlotArray(place, edgeCount);
  uint64_t *unsorted = keyArray.data();
  uint8_t *edgeSlots = edgeSlotArray.data();
  forEachInRuns(
      place, graph.offsets, graph.rowCount, edgeCount, [=] GNN_ANYWHERE(int32_t row, int32_t edge) {
        int32_t piece = piecesBefore[row] + (edge - graph.offsets[row]) % pieces.countOf(row);
        unsorted[edge] =
            static_cast<uint64_t>(dealing.groupOf(piece)) << columnBits | graph.columns[edge];
        edgeSlots[edge] = static_cast<uint8_t>(dealing.slotOf(piece));
      });
  Array<int32_t> idArray = indicesBelow(place, edgeCount);
  sortPairs(place, keyArray, idArray, std::max(columnBits + bitsFor(dealing.groups), 1));

  const uint64_t *keys = keyArray.data();
  auto offsetArray = tabulate<int32_t>(place, dealing.groups + 1, [=] GNN_ANYWHERE(int64_t group) {
    return firstWhere(edgeCount, [=](int64_t at) {
      return static_cast<int64_t>(keys[at] >> columnBits) >= group;
    });
  });
  Array<int32_t> columnArray(place, edgeCount);
  Array<uint8_t> slotArray =
      filled<uint8_t>(place, (edgeCount / kSlotRun + dealing.groups) * kSlotRun, 0);
  const int32_t *offsets = offsetArray.data();
  int32_t *ids = idArray.data();
  int32_t *columns = columnArray.data();
  uint8_t *slots = slotArray.data();
  forEach(place, edgeCount, [=] GNN_ANYWHERE(int64_t at) {
    auto group = static_cast<int64_t>(keys[at] >> columnBits);
    int32_t edge = ids[at], begin = offsets[group];
    slots[(begin / kSlotRun + group) * kSlotRun + at - begin] = edgeSlots[edge];
    columns[at] = graph.columns[edge];
    ids[at] = graph.idOf(edge);
  });
  plan.arrays.insert({{"offsets", offsetArray.buffer()},
                      {"columns", columnArray.buffer()},
                      {"edge_ids", idArray.buffer()},
                      {"slots", slotArray.buffer()}});
}

} // namespace

Plan planLockstep(const Place &place, const Adjacency &adjacency, const LockstepFormat &format) {
  Pieces pieces{adjacency.view(), format.piece};
  int64_t wave = int64_t{format.groups} * format.blocks;
  if (adjacency.rowCount() + adjacency.edgeCount() / format.piece + wave * format.slots >
      kMostElements)
    reject("the graph is too large for a lockstep sum with pieces of ", format.piece, " edges");
  Offsets rowPieces = offsetsOf(place, adjacency.rowCount(),
                                [=] GNN_ANYWHERE(int64_t row) { return pieces.countOf(row); });
  // Whole waves, unless there are too few pieces for one.
  int64_t groups =
      std::min(divideRoundingUp<int64_t>(rowPieces.total, wave * format.slots) * wave,
               int64_t{divideRoundingUp(rowPieces.total, format.groups)} * format.groups);
  Array<int32_t> ranks = rankByLength(place, pieces, rowPieces);
  Dealing dealing{ranks.data(), static_cast<int32_t>(groups)};
  Plan plan{{}, {{"groups", groups}, {"edge_ids", adjacency.edgeCount()}}};
  addTargets(place, pieces, rowPieces, dealing, format.slots, plan);
  addEdges(place, adjacency, pieces, rowPieces, dealing, plan);
  return plan;
}

} // namespace gnn::runtime
