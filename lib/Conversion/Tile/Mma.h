// Products on Tensor Cores: sums += a * b. The operands decide the instruction. A right operand in
// shared memory may use `wgmma`, a sparse left one uses `mma.sp`, and all others use `mma.sync`.
#ifndef GNN_LIB_CONVERSION_TILE_MMA_H
#define GNN_LIB_CONVERSION_TILE_MMA_H

#include "lib/Conversion/Tile/SharedTile.h"

namespace gnn {

/// The best instruction on the kernel's target. For `wgmma`, four warps must multiply together.
Instruction bestInstruction();
/// Comes between writing a tile, or waiting for its copies, and multiplying by it.
void exposeToTensorCores(Instruction instruction);

/// A shared tile as the right operand, from one of its features on.
class SharedOperand {
public:
  /// As given, a product sums over the tile's rows. Transposed, it sums over their features.
  enum class Use : uint8_t { AsGiven, Transposed };

  /// With a `nextPanel`, `wgmma` takes the columns that follow any panel from there. `isUniform`
  /// saves registers where the tile's address varies, and the whole warp must then be here.
  SharedOperand(const SharedTile &tile, Use use, Instruction instruction, Expr firstFeature = 0,
                Expr nextPanel = {}, bool isUniform = false);

  /// The fragments of one instruction's depth, for run `span` of `blocks` times 8 columns.
  Fragments read(Expr depth, Expr column, Expr span, int blocks, bool isSparse = false) const;
  Expr describe(Expr depth, Expr column, int term) const;

  SharedTile tile;
  bool isTransposed;
  Instruction instruction;

private:
  Expr firstFeature;
  // A `wgmma` descriptor's variable and constant bits, and what 16 bytes further on add to it.
  Expr low;
  int64_t high = 0;
  int step = 1;
};

/// `a` has one fragment for each step in depth, and `b` has all its columns for each such step.
void mma(RegisterTile sums, const Fragments &a, const Fragments &b);
/// Multiplies by the part of `b` from `depth` and `column` on. It must be in a batch.
void mma(RegisterTile sums, const Fragments &a, const SharedOperand &b, Expr depth = 0,
         Expr column = 0);

/// Comes between computing a left operand and the batch that multiplies it.
void finishOperand(Instruction instruction, const Fragments &a);

/// `wgmma` runs in the background. So a batch of products is started, and its sums may be read only
/// after `awaitBatch`.
void startBatch(Instruction instruction, Array sums, Body products);
void awaitBatch(Instruction instruction, Array sums);

/// A batch of one product, into new sums.
RegisterTile multiply(const Fragments &a, const SharedOperand &b, int columns, Expr depth = 0,
                      Expr column = 0);

} // namespace gnn

#endif
