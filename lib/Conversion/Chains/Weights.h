#ifndef GNN_LIB_CONVERSION_CHAINS_WEIGHTS_H
#define GNN_LIB_CONVERSION_CHAINS_WEIGHTS_H

#include "lib/Conversion/Chains/Walk.h"
#include "lib/Conversion/Tile/Mma.h"
#include "lib/Conversion/Tile/Ring.h"

namespace gnn {

/// An element of a weight or a vector, through any slices and casts of it in its chain.
Expr readParameter(Value tensor, Expr row, Expr column);

/// Adds a kernel that lays out all of a chain's weights as they will be in shared memory. Their
/// features are permuted so that a lane's sums, and its part of an operand, are its runs. A typed
/// chain has a row of the buffer for each type.
Buffer packWeights(ProgramBuilder &program, const ChainPlan &plan);

/// The packed weights in shared memory: all of them, or a ring of blocks. With `wgmma`, one
/// thread fills them with bulk copies. Otherwise all threads share the copies.
class SharedWeights {
public:
  /// Starts the first copies. It includes a barrier for the whole block.
  SharedWeights(const Walk &walk, const Buffer &packed);

  /// One chunk of a product. All warps must ask for the chunks in the order that they are packed.
  /// `operand` gives the rows for one block of the weight.
  RegisterTile multiply(ProductOp product, Expr chunk, function_ref<Fragments(Expr block)> operand,
                        bool isUnrolled) const;

private:
  bool copiesInBulk() const { return instruction == Instruction::Wgmma; }
  /// Copies a block, unless its stage still has it from an earlier tile of the same type.
  void fill(Expr blockStep) const;
  void copy(const Stage &stage, Expr from) const;
  /// How many blocks are copied before they are needed. The ring's other stages let warps drift.
  int lead() const { return ring.stages / 2 + ring.stages % 2; }

  const ChainPlan &plan;
  Instruction instruction = bestInstruction();
  Expr packed, shared;
  /// Weights that stay are a ring of one stage, which is filled once.
  Ring ring;
  int stageSize;
  Expr steps;
  /// A pointer to the number of blocks that this thread has taken.
  Expr step;
  /// Passes the Tensor Cores from the first warpgroup to the second, and back. One then multiplies
  /// while the other loads and stores.
  std::optional<Ring> baton;
  /// In a typed chain, the type whose blocks are being copied.
  std::optional<TypeTiles::Cursor> cursor;
};

} // namespace gnn

#endif
