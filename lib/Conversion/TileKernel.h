// What the parts of the Tensor Core kernel share.
#ifndef GNN_LIB_CONVERSION_TILEKERNEL_H
#define GNN_LIB_CONVERSION_TILEKERNEL_H

#include "lib/Conversion/Epilogue.h"

namespace gnn {

/// The features in a 16-byte chunk.
inline constexpr int kChunkFeatures = 8;
/// The rows and the depth of one Tensor Core instruction, per warp.
inline constexpr int kBand = 16;

/// The sizes that follow from a pipeline's schedule.
struct TileShape {
  explicit TileShape(PipelineOp op);

  int consumerWarps() const { return rowWarps * featureWarps; }
  int threads() const { return (consumerWarps() + producerWarps) * kWarpSize; }
  /// The bands of 16 rows, and the features, that one consumer warp sums.
  int warpBands() const { return rows / kBand / rowWarps; }
  int warpFeatures() const { return features / featureWarps; }
  int sumsPerBand() const { return warpFeatures() * kBand / kWarpSize; }
  /// A lane's bitmap words in one band of one tile.
  int wordsPerLane() const { return (columns + 63) / 64; }
  int tileWords() const { return rows / kBand * wordsPerLane() * kWarpSize; }
  int stageElements() const { return columns * features; }

  /// A stage is a row of panels, each `panelFeatures` wide and swizzled as `wgmma` reads it.
  int panelFeatures() const {
    return std::min(instruction == Instruction::Wgmma ? warpFeatures() : features, 64);
  }
  /// Where a chunk of a column's feature row is in its stage.
  Expr placeOf(Expr column, Expr chunk) const;

  Instruction instruction;
  int rows;
  int columns;
  int features;
  int stages;
  int producerWarps;
  int rowWarps;
  int featureWarps;
};

/// The stages in shared memory, and the barriers that pass them between the roles.
struct Ring {
  Expr rows;
  Expr bitmaps;
  Expr filled;
  Expr drained;
};

struct TileKernel {
  KernelBuilder &kernel;
  TileShape shape;
  Epilogue &epilogue;
  int64_t width;
  /// The plan's arrays.
  Expr segments;
  Expr windowRows;
  Expr columns;
  Expr bitmaps;
  /// The rows that the tiles multiply: scaled, and padded to whole chunks.
  Matrix operand;
  /// The same rows as the model gave them, and their scales if any.
  Matrix original;
  Expr columnScales;

  Ring ring = {};
  /// Shared memory through which each consumer warp turns its fragments into rows.
  Expr staging = {};
  Expr thread = {};
  Expr firstFeature = {};
  Expr segmentBegin = {};
  Expr segmentEnd = {};
  Expr tileBegin = {};
  Expr tileEnd = {};
};

/// A consumer warp's place in the output tile.
struct Consumer {
  Expr warp;
  Expr lane;
  Expr firstBand;
  /// Within the block's features.
  Expr firstFeature;
};

/// The run of one window's tiles that the consumers are on.
struct Segment {
  Expr tileBegin;
  Expr tileEnd;
  /// Negative if the segment is its whole window.
  Expr firstPartial;
  /// Per band, the destination of row `lane % 16`, or -1.
  llvm::SmallVector<Expr> rows;
};

void buildProducer(TileKernel &tiles, mlir::Region &role);
void buildConsumer(TileKernel &tiles);
/// Stores a segment's sums, which are in the Tensor Cores' fragment layout.
void storeSums(TileKernel &tiles, const Consumer &consumer, const Segment &segment, Expr sums);
/// Each warp's floats in `TileKernel::staging`.
int stagingElements(const TileShape &shape);

} // namespace gnn

#endif
