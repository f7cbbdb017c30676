// The builders of each plan format. docs/internals/plans.md describes their arrays.
#ifndef GNN_RUNTIME_GRAPH_PLANNERS_H
#define GNN_RUNTIME_GRAPH_PLANNERS_H

#include "runtime/Graph/Adjacency.h"
#include "runtime/Graph/LockstepLayout.h"
#include "runtime/Graph/Plan.h"
#include "runtime/Graph/Profile.h"

namespace gnn::runtime {

/// A row whose sum is left in `count` rows of partial sums, `stride` apart.
struct alignas(16) SplitRow {
  int32_t row;
  int32_t firstPartial;
  int32_t count;
  int32_t stride;
};

/// One lane group's work.
struct alignas(16) Item {
  /// A row, or the complement of a row of partial sums.
  int32_t target;
  int32_t begin;
  int32_t end;
  /// Twice the number of items, from this one on, whose sums it stores; plus one if any item in
  /// the block stores another's.
  int32_t team;
};

struct GatherFormat {
  int32_t groups;
  int32_t piece;
  int32_t split;
  int32_t sortSpan;
};

struct LockstepFormat {
  int32_t groups;
  int32_t slots;
  int32_t piece;
  int32_t blocks;
};

struct TileFormat {
  int32_t rows;
  int32_t columns;
  /// 0 gives each block one whole window.
  int32_t taskTiles;
  /// 0 merges small windows up to `taskTiles`.
  int32_t mergeTiles;
  int32_t minEdges;
  bool sparse;
  bool weighted;
};

Plan planLockstep(const Place &place, const Adjacency &graph, const LockstepFormat &format);

// `order` lists every row once, in the order in which they are to be worked on.

Plan planGather(const Place &place, const Adjacency &graph, const Array<int32_t> &order,
                const GatherFormat &format);

Plan planTiles(const Place &place, const Adjacency &graph, const Array<int32_t> &order,
               const TileFormat &format);

/// Adds the segments, tasks and split rows to a plan whose windows start at `windowTiles`.
/// `restOffsets` is empty unless some edges may be left out of the tiles.
void planTileTasks(const Place &place, const Offsets &windowTiles,
                   const Array<int32_t> &restOffsets, const Array<int32_t> &rows,
                   const TileFormat &format, Plan &plan);

Profile measureProfile(const Place &place, const Adjacency &graph, const Array<int32_t> &clustered);

} // namespace gnn::runtime

#endif
