#ifndef GNN_LIB_CONVERSION_WINDOWS_WINDOWKERNEL_H
#define GNN_LIB_CONVERSION_WINDOWS_WINDOWKERNEL_H

#include "lib/Conversion/Output/Epilogue.h"
#include "lib/Conversion/Tile/Ring.h"

namespace gnn {

/// An array in global memory, and the shared memory that holds a tile's part of it for each stage.
struct StagedArray {
  bool isSet() const { return global.isSet(); }
  Expr inStage(Expr stage) const { return ring + stage * global.width; }

  Matrix global;
  Expr ring;
};

/// A source input with one value, or one for each head. A stage holds `count` for each column, at
/// the slot `bit / 2 * 4 + lane % 4` of the bits and lanes that have that column.
struct StagedValues {
  static Expr slotOf(Expr column) { return column % 2 * 32 + column / 8 * 4 + column / 2 % 4; }
  Expr inSlot(Expr stage, Expr slot) const { return ring + (stage * kWordColumns + slot) * count; }
  /// The elements that one access moves.
  int piece() const {
    return alignmentOf(global.width, std::min(count, elementsPerAccess(global.element())));
  }

  BlockArgument input;
  Matrix global;
  int count;
  Expr ring;
};

/// The skeleton of kernels over a graph's tiles. A *window* is a run of destination rows, and its
/// tiles hold the sources that those rows read. Producer warps copy each tile and its sources' rows
/// into a ring. Consumer warps take a *segment*, a run of one window's tiles, at a time. Each
/// consumer has some *bands* of 16 rows, and some of the block's features.
class WindowKernel {
public:
  using StageBody = function_ref<void(const Stage &)>;

  WindowKernel(const TileShape &shape, Value plan, int64_t width)
      : shape(shape), plan(plan), width(width) {}
  virtual ~WindowKernel() = default;

  /// Builds and launches it, once the `global` of each operand and other input is set.
  void build();

  /// A stage's rows of an operand.
  SharedTile rowsIn(const StagedArray &operand, Expr stage) const {
    SharedTile first{operand.ring, shape.columns, shape.features, shape.panelFeatures(),
                     shape.stagedTerms()};
    return first.copy(stage);
  }
  /// Tiles pad each head to a power of two. This undoes that, for rows of `rowWidth` features.
  RowPart locate(Expr paddedFeature, int64_t rowWidth) const;
  /// The sources of a tile in the ring.
  Expr columnsOf(Expr step) const { return columns.inStage(step % (shape.stages * 2)); }
  /// The first of a source's values that the block stages.
  Expr firstValueOf(const StagedValues &values) const {
    int features = shape.headFeatures * values.count;
    return values.global.width <= values.count ? 0 : firstFeature / features * values.count;
  }
  /// A panel of ones, after the last stage.
  SharedTile ones() const { return rowsIn(operands.back(), shape.stages); }
  /// Shared memory through which the consumer warp turns rows into fragments, and back.
  Expr ownStaging() const { return staging + warp * shape.stagingWords(); }
  /// Row `lane % 16` of one of the warp's bands, as an index into the plan's rows.
  Expr positionIn(Expr window, int band) const {
    return window * shape.rows + (firstBand + band) * kBand + laneIndex() % kBand;
  }
  /// A window's row as `Epilogue::finishOrDefer` takes it.
  Expr targetOf(Expr row, Expr windowRow) const {
    return let("target", select(firstPartial < 0, row, ~(firstPartial + windowRow)));
  }

  /// Builds a loop that waits for each of the segment's tiles, and frees its stage afterwards.
  void forEachStage(StageBody body);
  /// May come before that loop, and leaves to it the tiles from the first that isn't accepted.
  /// Returns whether there are any.
  Expr forEachStageWhile(function_ref<Expr(const Stage &)> accepts, StageBody body);
  /// Turns a band's sums into whole rows, with a group of lanes for each, and stores them. Before
  /// that, `addMore` may add to a lane's chunk, of the band's row `bandRow`.
  void storeBand(
      Epilogue &epilogue, int band, RegisterTile sums,
      function_ref<void(Expr bandRow, Expr isActive, Expr feature, Array chunk)> addMore = nullptr);

  TileShape shape;
  Value plan;
  int64_t width;
  /// One for each of an aggregation's messages.
  SmallVector<Epilogue, 1> epilogues;

  /// The sources' rows that the tiles multiply: scaled, and padded to whole chunks.
  SmallVector<StagedArray, 2> operands;
  /// If set, each source's row is multiplied by its scale as it is split into terms.
  Expr sourceScales;
  SmallVector<StagedValues, 2> sourceValues;
  /// The producer needs a tile's columns before it can fetch their rows. It copies them one pass of
  /// the ring earlier, so they don't wait behind the row loads. Their ring is thus twice as long.
  StagedArray columns, bitmaps, patterns, wordEdges;

  /// The block's first feature, and a consumer warp's place among the block's rows and features.
  Expr firstFeature, warp, firstBand, warpFeature;
  /// The segment's index and window, and its first row of partial sums, or -1 for a whole window.
  Expr segment, window, firstPartial;
  /// For each of the warp's bands, the destination of row `lane % 16`, or -1 past the last.
  SmallVector<Expr> laneRows;

protected:
  /// Work that the first loading warp does for each stage, in place of copying the source values.
  struct StageFiller {
    /// Starts its loads before the stage is free, and writes to it once the copies have started.
    std::function<void(Expr lane, const Stage &)> fetch, fill;
  };

  virtual void consumeSegment() = 0;

  std::optional<StageFiller> filler;

private:
  void declareRing();
  void startRing();
  /// One tile on its way into the ring. `loader` numbers the threads that move it.
  struct Delivery {
    Expr loader, tile;
    TileLoader rows;
    /// If the rows are split, the thread's floats of each operand, and their scales.
    SmallVector<Array, 2> floats;
    Array scales;
  };

  Delivery prepareDelivery(Expr loader, Expr tile) const;
  /// Waits for a free stage, and starts to copy the tile into it.
  void startDelivery(const Delivery &delivery) const;
  /// Waits for the floats, if there are any, and stores their terms.
  void finishDelivery(const Delivery &delivery) const;
  void consume();
  void fetchNextRow(Expr next) const;
  void takeTile(Expr tile, Expr isNew, StageBody body) const;

  std::optional<Ring> ring;
  Expr staging, segmentBegin, segmentEnd, tileBegin, tileEnd;
  /// The segment's tiles that are left, and whether the first of them has been waited for.
  Expr begin, end;
  bool resumes = false;
  /// The next segment's record and rows.
  Array record, nextRow;
};

/// Plans the tiles that `gnn.condense` makes, if the target can run a kernel of this shape on them.
mlir::FailureOr<Value> planTiles(ProgramBuilder &program, EdgeOp op, const TileShape &shape);

} // namespace gnn

#endif
