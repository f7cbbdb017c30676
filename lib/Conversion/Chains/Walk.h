// The skeleton of a chain's kernel: which rows a warp takes, and its threads' own memory.
#ifndef GNN_LIB_CONVERSION_CHAINS_WALK_H
#define GNN_LIB_CONVERSION_CHAINS_WALK_H

#include "lib/Analysis/Chains/Plan.h"
#include "lib/Conversion/Tile/Evaluation.h"
#include "lib/Conversion/Tile/Run.h"
#include "lib/Conversion/Types/Tiles.h"

namespace gnn {

/// The host's side of a walk. Edges are in the order of their destinations.
struct Ranges {
  Ranges(ProgramBuilder &program, const ChainPlan &plan);

  /// `warps` are those that have rows, and `most` is a bound on the ranges.
  Value rows, warps, blocks, most;
  /// On a graph: the one whose `csr` plan orders the edges, and their destinations in it.
  Value order, destinations;
  bool aggregates;
};

/// How the rows are dealt out, in any kernel. A warp takes 16 rows in a *turn*, and a few turns'
/// adjacent rows are a *range*. In a *wave*, the warps take adjacent ranges. So the rows that they
/// gather at one time are near each other, and L2 can hold those.
struct Waves {
  explicit Waves(const Ranges &ranges);

  /// The turns in each range of a wave. The last wave may have fewer.
  Expr turnsIn(Expr wave) const { return minimum(length, turns - wave * length); }
  /// The first row of a warp's range.
  Expr startOf(Expr wave, Expr warp) const;
  /// The number of the range that has a row, counting through all waves.
  Expr rangeOf(Expr row) const;

  /// The turns in all, and in a whole wave.
  Expr warps, turns, length;
};

/// A lane's two rows in each turn, which are *half* 0 and half 1.
class Walk {
public:
  enum class Turn : uint8_t { This, Next };

  Walk(const ChainPlan &plan, const Ranges &ranges);

  /// `start` runs before the first turn, whose rows are then the next ones.
  void forEachTurn(Body start, Body body);
  /// Starts to bring a piece's rows into L2.
  void prefetch(const Piece &piece, Endpoint endpoint, Turn turn) const;

  /// The row to read in a tensor. Past the last row, it is the last again.
  Expr rowAt(Endpoint endpoint, Expr half, Turn turn = Turn::This) const {
    return (turn == Turn::This ? current : next).lookup(endpoint)[half];
  }
  /// The same rows, of any turn and any of the block's threads that has this lane. Not if typed.
  llvm::SmallDenseMap<Endpoint, Expr> findRows(Expr turn, Expr thread, Expr half) const;
  Edge edgeAt(Expr half) const;
  /// The row of the aggregations' results that an edge goes into.
  Expr segmentAt(Expr half) const { return rowAt(tiles ? kPair : Endpoint::Destination, half); }
  /// In any kernel: the ranges of a segment's first and last edge.
  std::pair<Expr, Expr> findRanges(Expr begin, Expr last) const;
  /// The row's place in the walk's order.
  Expr positionOf(Expr half) const { return position + half * 8; }
  Expr exists(Expr half) const { return positionOf(half) < end; }
  /// This lane's run number `run` of a row.
  RunPlace placeOf(const RowLayout &layout, Expr run, Expr row = {}) const {
    return {row, laneInRow * layout.run, run * layout.stride(), layout.padded};
  }
  Expr featureOf(const RowLayout &layout, Expr run) const { return placeOf(layout, run).feature(); }

  const ChainPlan &plan;
  const Ranges &ranges;
  Expr lane = laneIndex();
  Expr laneInRow = let("lane_in_row", lane % kRowLanes);
  Expr warp = let("warp", threadIndex() / kWarpSize);
  /// The warp's number among all blocks' warps, and whether it has any rows.
  Expr ownWarp, hasRows;
  /// In a turn: its range's number and first row, and whether this turn ends the range.
  Expr range, firstRow, endsRange;
  /// Whether a range may have a row that goes on after it.
  Expr leavesPartial;
  Expr turns;
  /// A typed chain has no waves. In each turn, all of a block's warps share a tile of one type, and
  /// each warp's part is a range.
  std::optional<TypeTiles> tiles;

private:
  /// Stands for an edge's pair among the rows, since no parameter has any.
  static constexpr Endpoint kPair = Endpoint::Parameter;

  void forEachTile(Body start, Body body);
  void lookUp(Expr first, Expr type = {}) const;
  void takeNextRows() const;

  /// `end` is that of the rows which this turn may have.
  Expr rowCount, position, end;
  std::optional<Waves> waves;
  llvm::MapVector<Endpoint, Array> current, next;
};

/// `count` arrays of `size` elements for each thread. In memory, the threads' arrays interleave.
class OwnArrays {
public:
  enum class Space : uint8_t { Registers, Shared, Global };

  OwnArrays() = default;
  OwnArrays(StringRef name, Type element, int size, int count, Space space, const Walk &walk);
  /// Running sums for a sweep: in registers if it is unrolled, or else in spare shared memory.
  static OwnArrays forSums(StringRef name, int size, int count, const Sweep &sweep,
                           const Walk &walk, int &spareSharedBytes);

  Array load(Expr index) const;
  void store(Expr index, Array values) const;
  void setAll(Expr value) const;

private:
  Expr first;
  int size = 0, count = 0, stride = 0;
};

} // namespace gnn

#endif
