#ifndef GNN_LIB_CONVERSION_OUTPUT_FUSEDOPS_H
#define GNN_LIB_CONVERSION_OUTPUT_FUSEDOPS_H

#include "lib/Conversion/Output/RowProduct.h"
#include "lib/Conversion/Rows/Chunks.h"

namespace gnn {

/// Runs the ops that are fused after a result, and stores each value that something else reads.
/// Maps stay in a thread's registers. A product is the whole block's work, so the rows before it
/// each wait in a slot in shared memory. Maps that sum heads are left to the kernel.
class FusedOps {
public:
  explicit FusedOps(Value result);

  bool hasProducts() const { return llvm::any_of(ops, llvm::IsaPred<CombineOp>); }
  bool reads(Value tensor) const {
    return llvm::any_of(tensor.getUsers(),
                        [&](Operation *op) { return llvm::is_contained(ops, op); });
  }
  /// Comes first, outside any branch, if there are products.
  void declareSlots(int slots);
  /// Comes before `finish`, which then uses this slot. One `isOwner` thread for each slot says
  /// which `row` it holds; a negative one is none.
  void takeSlot(Expr slot, Expr isOwner, Expr row);
  /// Takes `count` of the result's features from `feature` on.
  void finish(Expr row, Expr feature, int count, Elements elements) {
    runMaps(0, ownSlot, row, feature, count, elements);
  }
  /// Comes after `finish`, for the whole block.
  void multiply();

  Value result;
  /// Other values of the kernel that the maps may read.
  HeldChunks held;

private:
  /// Runs the ops from `first` up to the next product.
  void runMaps(size_t first, Expr slot, Expr row, Expr feature, int count, Elements elements);

  SmallVector<Operation *> ops;
  std::map<size_t, RowProduct> products;
  Expr ownSlot, slotRows;
};

} // namespace gnn

#endif
