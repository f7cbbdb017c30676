#ifndef GNN_LIB_ANALYSIS_TILESHAPE_H
#define GNN_LIB_ANALYSIS_TILESHAPE_H

#include "dialects/GNN/TileForms.h"
#include "lib/Analysis/Target.h"

namespace gnn {

inline constexpr int kWarpSize = 32;
/// The most bytes that one load or store moves.
inline constexpr int kAccessBytes = 16;
/// The rows of one Tensor Core instruction in one warp, and the columns of its A fragment.
inline constexpr int kBand = 16;
/// The warps that multiply together, as `wgmma` needs them to, and their threads and rows.
inline constexpr int kGroupWarps = 4;
inline constexpr int kGroupThreads = kGroupWarps * kWarpSize;
inline constexpr int kGroupRows = kGroupWarps * kBand;
/// The rows of sums that a consumer warp passes through shared memory at a time.
inline constexpr int kStagedRows = 8;

/// The columns that a bitmap word covers.
inline constexpr int kWordColumns = 64;
/// The fewest bytes that an asynchronous copy moves.
inline constexpr int kSmallestCopy = 4;
/// The most features that a warp takes of a ScoreForm.
inline constexpr int kWidestWarp = 128;

inline int bytesOf(mlir::Type element) {
  return static_cast<int>(element.getIntOrFloatBitWidth() / 8);
}

/// The elements from one row to the next, where rows wait in shared memory for a fused product. Two
/// rows' steps of 64 bytes must fall in different banks.
inline int productStride(int64_t width, int elementBytes) {
  return static_cast<int>(width) | 4 * kAccessBytes / elementBytes;
}

/// A Tensor Core kernel's schedule, and the sizes that follow from it.
struct TileShape {
  // These two leave the roles to be filled in.
  TileShape(TilingAttr tiling, AggregateOp op);
  TileShape(TilingAttr tiling, const ScoreForm &form);
  /// Of a sum or mean that has its roles.
  explicit TileShape(AggregateOp op);

  void setRoles(RolesAttr roles);
  RolesAttr getRoles(mlir::MLIRContext *context) const;

  int consumerWarps() const { return rowWarps * featureWarps; }
  int threads() const { return (consumerWarps() + producerWarps) * kWarpSize; }
  int loadingThreads() const {
    return (producerWarps ? producerWarps : consumerWarps()) * kWarpSize;
  }
  /// The bands of 16 rows, and the features, that one consumer warp sums.
  int warpBands() const { return rows / kBand / rowWarps; }
  int warpFeatures() const { return features / featureWarps; }
  int sumsPerBand() const { return warpFeatures() * kBand / kWarpSize; }
  int sumsPerThread() const { return warpBands() * sumsPerBand(); }

  /// Whether the kernel computes a ScoreForm, and no sparse product.
  bool hasScores() const { return headWidth != 0; }
  bool isEdgeMap() const { return wideSums + narrowSums == 0; }
  int slabHeads() const { return std::max(features / headFeatures, 1); }
  int warpHeads() const { return warpFeatures() / headFeatures; }
  /// Whether the queries stay in registers for a whole segment. They can't for `wgmma`: ptxas 13.0
  /// may reuse the registers of one's left operand for the next one of the same shape, though the
  /// loop's next iteration needs them.
  bool keepsQueries() const { return instruction == Instruction::Mma && !isF32(); }
  /// A lane's share of one band of a tile.
  int elementsPerLane() const { return columns * kBand / kWarpSize; }
  /// The elements that a stage holds for each column, of a source input that is no whole row.
  int valuesPerColumn(mlir::Value tensor) const;
  /// Whether `wgmma` adds up factored weights, against a panel of ones that follows the ring.
  bool hasOnes() const { return isFactored && instruction == Instruction::Wgmma; }
  /// Whether those are 8 more columns of each head's own instruction: its second panel.
  bool appendsOnes() const { return hasOnes() && headFeatures <= 64; }
  int onesElements() const { return hasOnes() ? kBand * panelFeatures() : 0; }
  int64_t slabs(int64_t width) const;

  bool isF32() const { return elementBytes == 4; }
  /// A stage holds floats either as they are, for each consumer to split, or as terms already.
  bool stagesFloats() const { return isF32() && !hasScores() && instruction == Instruction::Mma; }
  int stagedTerms() const { return stagesFloats() ? 1 : terms; }
  /// Whether the loading threads split rows and store them, instead of starting copies.
  bool stagesTerms() const { return stagedTerms() > 1; }
  /// Whether the sources' `scale`, which may be null, is applied as their rows are split.
  bool scalesInStages(mlir::Value scale) const;
  int stagedBytes() const { return stagesFloats() ? 4 : 2; }
  /// The features in one 16-byte access to a tensor.
  int chunkFeatures() const { return kAccessBytes / elementBytes; }
  /// The columns that one instruction multiplies, and the instructions along a tile.
  int depth() const { return isSparse ? 2 * kBand : kBand; }
  int steps() const { return columns / depth(); }

  /// The blocks of 8 features whose B fragments a warp holds at once, with `mma`.
  int spanBlocks() const { return std::min(warpFeatures(), 64 >> isF32() >> isSparse) / 8; }

  /// A lane's words in one band of one tile: a bitmap word covers four steps, a pattern word two.
  int bitmapWordsPerLane() const { return (steps() + 3) / 4; }
  int patternWordsPerLane() const { return isSparse ? (steps() + 1) / 2 : 0; }

  // The elements that one tile has in each of its arrays.
  int bitmapWords() const { return rows / kBand * bitmapWordsPerLane() * kWarpSize; }
  int patternWords() const { return rows / kBand * patternWordsPerLane() * kWarpSize; }
  int factorWords() const { return isFactored ? slabHeads() * columns : 0; }
  int rowElements() const { return columns * features; }

  /// A stage's rows are cut into panels this wide, each swizzled as `wgmma` reads it.
  int panelFeatures() const {
    if (appendsOnes())
      return headFeatures;
    return std::min(instruction == Instruction::Wgmma && !hasScores() ? warpFeatures() : features,
                    128 / stagedBytes());
  }
  /// The padding puts a fragment's rows in different banks.
  int stagingStride() const { return warpFeatures() + (stagesFloats() ? 4 : 8); }

  /// The 32-bit words of shared memory that each consumer warp has to itself.
  int stagingWords() const;
  int stageBytes() const;
  int sharedBytes() const;
  /// The registers that a thread can have, with one block on the SM.
  int mostRegisters() const;
  /// About how many a thread needs for a ScoreForm.
  int scoreRegisters() const;
  /// As many as fit an SM's registers, without spilling.
  int blocksByRegisters() const;
  /// As many as also fit its shared memory; 0 if one doesn't.
  int blocksPerSm(const Target &target) const;

  int rows;
  int columns;
  int features;
  int elementBytes;
  bool isSparse;
  bool isHybrid;
  bool isWeighted = false;
  /// Whether stages say where their edges' ids or weights are.
  bool findsEdges = false;

  // Of a ScoreForm.
  int headWidth = 0;
  /// A head's width in the tiles: a power of two.
  int headFeatures = 0;
  bool hasKeys = false;
  /// The messages that are whole rows, and those that have one value for each head.
  int wideSums = 1;
  int narrowSums = 0;
  /// Whether the score is an AdditiveScore, whose weights come from factors.
  bool isFactored = false;
  /// The tensors that a stage has rows of, and its other inputs' bytes for each column.
  int operands = 1;
  int sourceBytes = 0;

  /// The shared memory in which a window's rows wait for the products that are fused after them.
  int productBytes = 0;

  Instruction instruction = Instruction::Mma;
  bool skipsZeros = false;
  /// The bf16 terms that an f32 is split into; 1 for 16-bit features.
  int terms = 1;
  int stages = 1;
  int producerWarps = 0;
  int rowWarps = 1;
  int featureWarps = 1;
};

/// Reports an error at `op` unless its target gives a block this much shared memory.
mlir::LogicalResult verifySharedBytes(mlir::Operation *op, int bytes);

} // namespace gnn

#endif
