#ifndef GNN_LIB_CONVERSION_RECOMPUTE_H
#define GNN_LIB_CONVERSION_RECOMPUTE_H

#include "lib/Conversion/Rows.h"

namespace gnn {

/// A tile multiplies absent edges by zero, and 0 x NaN is NaN. So a sum that comes out of tiles
/// non-finite is made again from the row's true edges.
class Recompute {
public:
  /// Adds the parameters that it needs to the kernel.
  Recompute(KernelBuilder &kernel, PipelineOp op);

  void unlessFinite(Expr row, Expr feature, Expr sums, int count);

private:
  void addEdge(Expr edge, Expr feature, Expr sums, Expr errors, int count);

  KernelBuilder &kernel;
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
