// Where a chain's kernel keeps everything, given its schedule.
#ifndef GNN_LIB_ANALYSIS_CHAINS_PLAN_H
#define GNN_LIB_ANALYSIS_CHAINS_PLAN_H

#include "lib/Analysis/Chains/Sweeps.h"
#include "lib/Analysis/TileShape.h"

namespace gnn {

/// The lanes that share a row, as they do in the sums of an `mma`.
inline constexpr int kRowLanes = 4;
/// Of a thread's 255 registers, those that any one kind of row data may take, and all kinds.
inline constexpr int kRowRegisters = 128, kMostRegisters = 176;

/// How rows of one width are divided. A row's four lanes take turns to have a *run* of adjacent
/// features, which is one access. A sweep takes a *chunk* of the features at a time.
struct RowLayout {
  /// The features that hold one run for each lane.
  int stride() const { return kRowLanes * run; }
  /// The runs that one lane has of a row.
  int runs() const { return padded / stride(); }
  /// The features that an aggregation passes through shared memory at a time.
  int span() const { return std::min(chunk, 64); }

  int chunks() const { return padded / chunk; }
  int spans() const { return padded / span(); }
  int blocks() const { return padded / depth; }

  int width, padded, run, chunk;
  /// The features in a block of a weight, when these rows are multiplied by it.
  int depth;
  /// Whether it may stay in registers from one sweep to the next.
  bool isShort;
};

/// A weight in the packed buffer, which has all weights' blocks in the order that they are used.
struct PackedWeight {
  RowLayout inputs, outputs;
  /// In 16-bit elements: the first block's place, and the steps to the next in each direction.
  int start, depthStride, chunkStride;
};

/// Where a row waits between sweeps.
struct Holding {
  enum class Place : uint8_t { Registers, Output, Slot };
  Place place = Place::Registers;
  int slot = 0;
};

/// Memory with a row for each of a thread block's rows. It is shared memory if there is room.
struct Slot {
  mlir::Type element;
  RowLayout layout;
  int bytes;
  bool isShared = false;
};

class ChainPlan {
public:
  ChainPlan(llvm::ArrayRef<mlir::Operation *> steps, ChainAttr schedule);

  RowLayout layoutOf(int64_t width) const;
  RowLayout layoutOf(mlir::Value tensor) const { return layoutOf(widthOf(tensor)); }
  /// Without any producers'.
  int threads() const { return schedule.getWarps() * kWarpSize; }
  bool streams() const { return schedule.getStages() > 0; }
  /// On sm_90a, such a chain has a few long products in a turn, and little other work to hide its
  /// waits. So it loads rows sooner, and its two warpgroups alternate on the Tensor Cores.
  bool multipliesTypedFloats() const;
  /// The blocks that pass through the ring in a turn, if it streams.
  int countBlocks() const { return packedSize / blockSize; }
  /// The values of each edge that pass through shared memory: a message, and a softmax's score.
  int stagedParts() const {
    return llvm::any_of(sweeps.steps, llvm::IsaPred<AggregateOp>) +
           llvm::any_of(sweeps.steps, isSoftmax);
  }
  /// The floats from one row to the next, where aggregations pass through shared memory.
  int stagingStride() const;

  /// Whether the loop over a sweep's chunks is unrolled.
  bool unrolls(const Sweep &sweep) const;
  /// The operands that a sweep has in registers from its start. It reads the others block by block.
  llvm::SmallVector<mlir::Value> findPreloaded(const Sweep &sweep) const;
  /// The rows whose loads it starts before a chunk's products, so that those hide the wait.
  llvm::SmallVector<RowInput> findEarlyLoads(const Sweep &sweep) const;
  /// The remaining rows whose loads it starts together, after the products.
  llvm::SmallVector<RowInput> findLateLoads(const Sweep &sweep) const;
  /// Every chain has a product.
  const Sweep &lastToMultiply() const;
  /// Whether the next sweep's early loads all start before this one, as it has no products itself.
  bool loadsDuring(const Sweep &earlier) const;
  /// Of a lane's two rows. A typed chain's edges all have the same destination in a turn.
  int countDistinctRows(RowInput input) const {
    return sweeps.isTyped && input.second == Endpoint::Destination ? 1 : 2;
  }
  /// About how many registers the rows take in the sweep that needs most.
  int countRegisters() const;
  /// Each input and result such that a lane has read its features of the first, by the time that it
  /// stores the same features of the second.
  llvm::SmallVector<std::pair<mlir::Value, mlir::Value>> findOverwrites() const;
  /// The shared memory that it needs, with no slot.
  int leastSharedBytes() const;

  ChainAttr schedule;
  /// The products' type, and the terms that each value is split into for Tensor Cores.
  mlir::Type element;
  int terms;
  Sweeps sweeps;
  llvm::MapVector<mlir::Operation *, PackedWeight> weights;
  /// In 16-bit elements: the largest block, and the whole buffer.
  int blockSize = 0, packedSize = 0;
  /// The vectors that formulas read, which are copied into shared memory.
  llvm::SetVector<mlir::Value> parameters;
  llvm::MapVector<mlir::Value, Holding> held;
  llvm::SmallVector<Slot> slots;
  /// The inputs that producer warps bring into shared memory, and the turns that it has room for.
  llvm::SetVector<RowInput> gathered;
  static constexpr int kGatheredTurns = 2;
  /// An input of the first sweep, which each turn loads for the next after its last products.
  std::optional<RowInput> ahead;
  /// The shared memory that is left after those.
  int spareSharedBytes = 0;

private:
  void packWeights();
  void chooseRegisters();
  void assignSlots();
  void chooseGathered();
  void chooseAhead();
  /// The registers that `ahead` takes during a sweep.
  int aheadRegisters(const Sweep &sweep) const;
  /// Those of its rows that fit in so many registers, for a chunk, and that aren't `taken`.
  llvm::SmallVector<RowInput> fitLoads(const Sweep &sweep, int room,
                                       llvm::ArrayRef<RowInput> taken) const;
  int registersFor(mlir::Value tensor, int features) const;
  int loadRegisters(RowInput input, int features) const;
  int sumRegisters(llvm::ArrayRef<ProductOp> products) const;
  int countRegisters(const Sweep &sweep) const;
  int operandRegisters(mlir::Value tensor) const;
  bool hasRoomForOperands(llvm::ArrayRef<ProductOp> products) const;
  int countRegistersBeforeLoads(const Sweep &sweep) const;

  /// For each sweep, the registers that held rows take.
  llvm::SmallVector<int> heldRegisters;
};

} // namespace gnn

#endif
