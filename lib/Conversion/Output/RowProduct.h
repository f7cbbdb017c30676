#ifndef GNN_LIB_CONVERSION_OUTPUT_ROWPRODUCT_H
#define GNN_LIB_CONVERSION_OUTPUT_ROWPRODUCT_H

#include "lib/Conversion/Tile/Mma.h"

namespace gnn {

/// Multiplies the rows that a block has staged in shared memory by a weight, on Tensor Cores.
///
/// A dot product doesn't depend on the order of its terms, so each lane reads 16 adjacent bytes of
/// a row and of the weight, and calls them its fragments' columns. The weight's rows are dealt out
/// so that a lane ends up with 8 adjacent results.
class RowProduct {
public:
  RowProduct(CombineOp op, int slots)
      : weight("weight", op.getWeight()), outputs(widthOf(op)), slots(slots) {}

  void stage(Expr slot, Expr feature, int count, Elements elements) const {
    Array("results", weight.element(), count)
        .fill(elements)
        .storeTo(staged + (slot * stride + feature));
  }
  /// For the whole block. `rows` has each slot's row, or a negative number for none.
  void multiply(Expr rows,
                function_ref<void(Expr slot, Expr row, Expr feature, Array results)> consume) const;

private:
  void addStep(Expr rows, Expr firstOutput, Expr depth, RegisterTile sums) const;
  void redoUnlessFinite(Expr slot, Expr feature, Array results) const;

  Matrix weight;
  int64_t outputs;
  int slots;
  bool isF32 = weight.element().isF32();
  int perAccess = elementsPerAccess(weight.element());
  /// The bands of 16 slots that a warp takes at once, and how many such sets there are.
  int bands = slots > kBand ? 2 : 1, sets = llvm::divideCeilSigned(slots, bands *kBand);
  int stride = productStride(weight.width, bytesOf(weight.element()));
  Expr staged = sharedArray("staged_rows", weight.element(), sets * bands * kBand * stride);
};

} // namespace gnn

#endif
