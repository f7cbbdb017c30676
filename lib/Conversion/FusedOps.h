#ifndef GNN_LIB_CONVERSION_FUSEDOPS_H
#define GNN_LIB_CONVERSION_FUSEDOPS_H

#include "lib/Conversion/RowProduct.h"

namespace gnn {

/// Runs the ops that follow a result in its fusion, and stores each value that the fusion
/// outputs. Maps stay in a thread's registers. A product is the whole block's work, so the rows
/// before it each wait in a slot in shared memory.
class FusedOps {
public:
  FusedOps(KernelBuilder &kernel, mlir::Value result);

  bool hasProducts() const;
  /// Comes before `finish`, outside any branch, if there are products. One `isOwner` thread for
  /// each slot says which `row` it holds; a negative one is none.
  void takeSlot(int slots, Expr slot, Expr isOwner, Expr row);
  /// Takes `count` of the result's features from `feature` on.
  void finish(Expr row, Expr feature, int count, Elements elements);
  /// Comes after `finish`, for the whole block.
  void multiply(Expr thread);

private:
  /// Runs the ops from `first` up to the next product.
  void runMaps(size_t first, Expr slot, Expr row, Expr feature, int count, Elements elements);

  KernelBuilder &kernel;
  mlir::Value result;
  llvm::SmallVector<mlir::Operation *> ops;
  std::map<size_t, RowProduct> products;
  int slotCount = 0;
  Expr ownSlot;
  Expr slotRows;
};

} // namespace gnn

#endif
