// What the parts of the Tensor Core kernel share.
#ifndef GNN_LIB_CONVERSION_TILEKERNEL_H
#define GNN_LIB_CONVERSION_TILEKERNEL_H

#include "lib/Conversion/Epilogue.h"

namespace gnn {

/// An array with a row per tile, and the shared memory that holds one for each stage.
struct StagedArray {
  bool isSet() const { return global.data.isSet(); }
  Expr inStage(Expr stage) const { return ring + stage * global.width; }

  Matrix global;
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

struct TileKernel {
  TileKernel(KernelBuilder &kernel, PipelineOp op, mlir::Value plan)
      : kernel(kernel), op(op), shape(op), plan(plan), width(widthOf(op.getResult())) {}

  /// Where a chunk of a column's feature row is in its stage.
  Expr placeOf(Expr column, Expr chunk) const;

  KernelBuilder &kernel;
  PipelineOp op;
  TileShape shape;
  mlir::Value plan;
  int64_t width;
  std::optional<Epilogue> epilogue;

  /// The rows that the tiles multiply: scaled, and padded to whole chunks.
  Matrix operand;
  Expr ringRows;
  /// Its ring is twice as long, as a tile's columns are copied a whole turn ahead of its rows.
  StagedArray columns;
  StagedArray bitmaps;
  StagedArray patterns;
  StagedArray weights;
  /// The barriers that pass each stage between the roles.
  Expr filled;
  Expr drained;
  /// Shared memory through which each consumer warp turns its fragments into rows.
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
void buildConsumer(TileKernel &tiles);
/// Adds a filled stage's product to the sums, which are in the Tensor Cores' fragment layout.
void multiplyStage(TileKernel &tiles, const Consumer &consumer, Expr stage, Expr sums);
/// Stores one band's sums; as partial sums, from `firstPartial` on, unless that is negative.
void storeBand(TileKernel &tiles, const Consumer &consumer, int band, const BandRow &row,
               Expr firstPartial, Expr sums);

/// Adds the kernel that lays the edges' weights out as whole tiles, and returns their buffer.
mlir::Value spreadWeights(ProgramBuilder &program, PipelineOp op, mlir::Value plan);

} // namespace gnn

#endif
