#ifndef GNN_LIB_CONVERSION_RECOMPUTE_H
#define GNN_LIB_CONVERSION_RECOMPUTE_H

#include "lib/Conversion/Rows.h"

namespace gnn {

/// A tile multiplies absent edges by zero, and 0 x NaN is NaN. So a sum that comes out of tiles
/// non-finite is made again from the row's true edges.
class Recompute {
public:
  /// `op` is a `gnn.pipeline`, or attention. Adds the parameters that it needs to the kernel.
  Recompute(KernelBuilder &kernel, mlir::Operation *op);

  /// Attention's sums come out as its results times `divisor`, if that is set.
  void unlessFinite(Expr row, Expr feature, Expr sums, int count, Expr divisor);

private:
  Expr idOf(Expr edge);
  void sum(Expr row, Expr feature, Expr sums, int count);
  Expr multiplyRows(Expr destination, Expr source, Expr head);
  void attend(Expr row, Expr feature, Expr sums, int count, Expr divisor);

  KernelBuilder &kernel;
  std::optional<ScoreForm> attention;
  mlir::Value graph;
  Expr offsets;
  Expr columns;
  Expr edgeIds;
  Matrix features;
  Expr weights;
  Expr columnScales;
};

} // namespace gnn

#endif
