// What the parts of the Tensor Core kernels share.
#ifndef GNN_LIB_CONVERSION_TILEKERNEL_H
#define GNN_LIB_CONVERSION_TILEKERNEL_H

#include "lib/Conversion/Epilogue.h"

namespace gnn {

/// The registers in an A fragment, and the sums that an `mma` adds to.
inline constexpr int kFragment = 4;

/// The bits of 1 in a 16-bit type.
inline int oneOf(mlir::Type element) { return element.isF16() ? 0x3C00 : 0x3F80; }

/// An array in global memory, and the shared memory that holds a tile's part of it for each stage.
struct StagedArray {
  bool isSet() const { return global.data.isSet(); }
  /// For an array with a row per tile.
  Expr inStage(Expr stage) const { return ring + stage * global.width; }

  Matrix global;
  Expr ring;
};

/// A source input with one value, or one for each head. A stage holds `count` for each column, at
/// the slot `bit / 2 * 4 + lane % 4` of the bits and lanes that have that column.
struct StagedValues {
  static Expr slotOf(Expr column);
  /// The elements that one access moves.
  int piece() const {
    return alignmentOf(global.width, std::min(count, kAccessBytes / bytesOf(ring.elementType())));
  }
  Expr inSlot(Expr stage, Expr slot) const { return ring + (stage * kWordColumns + slot) * count; }

  mlir::BlockArgument input;
  Matrix global;
  int count;
  Expr ring;
};

/// A lane of a consumer warp, and the warp's place in the output tile.
struct Consumer {
  Expr warp;
  Expr lane;
  Expr firstBand;
  /// Within the block's features.
  Expr firstFeature;
};

/// What a lane knows of row `lane % 16` of one of its warp's bands.
struct BandRow {
  /// -1 past the last row.
  Expr destination;
  /// The row's edges that are in no tile and that this segment gathers.
  Expr restBegin;
  Expr restCount;
};

struct Stage {
  /// Counts the block's tiles.
  Expr step;
  Expr index;
};

/// Work that the first loading warp does for each stage, beside its copies.
class StageFiller {
public:
  /// Starts its loads, before the stage is free.
  virtual void fetch(Expr lane, const Stage &stage) = 0;
  /// Writes to the stage, once the copies have started.
  virtual void fill(Expr lane, const Stage &stage) = 0;

protected:
  ~StageFiller() = default;
};

/// A run of one window's tiles, as a consumer warp sees it.
struct Segment {
  using StageTest = llvm::function_ref<Expr(const Stage &)>;
  using StageBody = llvm::function_ref<void(const Stage &)>;

  Expr index;
  /// For each of the warp's bands: the lane's place in the plan's rows, and what it knows of that.
  std::function<Expr(int band)> positionIn;
  llvm::SmallVector<BandRow> rows;
  /// Negative if the segment is the whole window.
  Expr firstPartial;
  /// Builds the loop that waits for each tile, and frees its stage after the body.
  std::function<void(StageBody)> forEachStage;
  /// May come before that loop, and leaves to it the tiles from the first that isn't accepted.
  /// Returns whether there are any.
  std::function<Expr(StageTest accepts, StageBody)> forEachStageWhile;
};

/// Where some features are in a row of a tensor, unless they are padding.
struct RowPart {
  Expr feature;
  Expr isInRow;
};

/// What `wgmma` takes as its B operand.
enum class Reading : uint8_t {
  /// The staged rows.
  Rows,
  /// One panel of them, and then the panel of ones.
  RowsAndOnes,
  /// Their transpose, for dot products.
  Columns,
};

/// A `wgmma` matrix descriptor of 16-bit elements, whose high word never changes.
struct Descriptor {
  Expr advanced(Expr elements) const;

  Expr low;
  int64_t high;
  /// What a 16-byte chunk adds to the low word.
  int step = 1;
};

struct TileKernel {
  using SegmentWork = llvm::function_ref<void(const Consumer &, Segment &)>;

  TileKernel(KernelBuilder &kernel, const TileShape &shape, mlir::Value plan, int64_t width)
      : kernel(kernel), shape(shape), plan(plan), width(width) {}

  /// Builds and launches the ring, the producers, and consumers that do `work`. The operands',
  /// source values' and weights' `global` must be set.
  void build(SegmentWork work);

  /// Where a chunk of a column's feature row is in its stage.
  Expr placeOf(Expr column, Expr chunk) const;
  /// Where `wgmma` starts in a stage, to read the first column from a feature on.
  Expr startOf(Expr feature) const;
  /// The matrix descriptor of a stage's rows, from `start` on.
  Descriptor describe(Expr start, Reading reading = Reading::Rows) const;
  /// Adds an A fragment times two B fragments to eight sums, with `mma`.
  void multiplyPair(Expr sums, Expr a, Expr b) const;
  /// Tiles pad each head to a power of two. This undoes that, for rows of `rowWidth` features.
  RowPart locate(Expr paddedFeature, int64_t rowWidth) const;
  /// The sources of a tile in the ring.
  Expr columnsOf(Expr step) const { return columns.inStage(step % (Expr(shape.stages) * 2)); }
  /// The first of a source's values that the block stages.
  Expr firstValueOf(const StagedValues &values) const;
  Expr ones() const { return operands.back().ring + Expr(shape.stages) * shape.rowElements(); }
  Expr stagingOf(const Consumer &consumer) const;
  Expr viewStaging(const Consumer &consumer, llvm::StringRef name, mlir::Type element) const;
  /// A window's row as `Epilogue::finishOrDefer` takes it.
  static Expr targetOf(Expr row, Expr firstPartial, Expr windowRow);

  KernelBuilder &kernel;
  TileShape shape;
  mlir::Value plan;
  int64_t width;
  /// Null unless the kernel is a sparse product.
  AggregateOp pipeline;
  std::optional<Epilogue> epilogue;
  /// If set, it stages the source values.
  StageFiller *filler = nullptr;

  /// The sources' rows that the tiles multiply: scaled, and padded to whole chunks.
  llvm::SmallVector<StagedArray, 2> operands;
  llvm::SmallVector<StagedValues, 2> sourceValues;
  /// Its ring is twice as long, as a tile's columns are copied a whole turn ahead of its rows.
  StagedArray columns;
  StagedArray bitmaps;
  StagedArray patterns;
  StagedArray weights;
  StagedArray wordEdges;
  /// The barriers that pass each stage between the roles.
  Expr filled;
  Expr drained;
  /// Shared memory through which each consumer warp turns rows into fragments, and back.
  Expr staging;

  Expr thread;
  Expr firstFeature;
  Expr segmentBegin;
  Expr segmentEnd;
  Expr tileBegin;
  Expr tileEnd;
};

/// Waits for a free stage, and starts to copy a tile into it. `loader` numbers the threads that do.
void produceTile(TileKernel &tiles, Expr loader, Expr tile);
void buildConsumer(TileKernel &tiles, TileKernel::SegmentWork work);
/// Adds a filled stage's product to the sums, which are in the Tensor Cores' fragment layout.
void multiplyStage(TileKernel &tiles, const Consumer &consumer, Expr stage, Expr sums);
/// Stores one band's sums; as partial sums, from `firstPartial` on, unless that is negative.
void storeBand(TileKernel &tiles, const Consumer &consumer, int band, const BandRow &row,
               Expr firstPartial, Expr sums);

/// Adds the kernel that lays the edges' weights out as whole tiles, and returns their buffer.
mlir::Value spreadWeights(ProgramBuilder &program, AggregateOp op, mlir::Value plan);

} // namespace gnn

#endif
