#ifndef GNN_LIB_CONVERSION_RECOMPUTE_H
#define GNN_LIB_CONVERSION_RECOMPUTE_H

#include "lib/Conversion/Rows.h"

namespace gnn {

/// A tile multiplies absent edges by zero, and 0 x NaN is NaN. So a sum that comes out of tiles
/// non-finite is made again from the row's true edges.
class Recompute {
public:
  /// `op` is a sparse product, or attention. Adds the parameters that it needs to the kernel.
  Recompute(KernelBuilder &kernel, mlir::Operation *op);

  /// Attention's sums come out as its results times `divisor`, if that is set.
  void unlessFinite(Expr row, Expr feature, Expr sums, int count, Expr divisor);

  struct EdgeRange {
    Expr begin, end;
  };
  EdgeRange edgesOf(Expr row);

  // Several threads can share a row. Each makes a part: an array of `count` sums, which for a
  // softmax are followed by the total of their weights, and the peak that all are relative to.

  bool isSoftmax() const { return attention.has_value(); }
  int partSize(int count) const { return count + (attention ? 2 : 0); }
  /// The part for some of a row's edges.
  Expr addEdges(Expr row, EdgeRange edges, Expr feature, int count);
  /// Makes one part of `partCount`, which are `stride` apart from `first` on.
  Expr addParts(Expr first, int partCount, int stride, int count);

private:
  Expr startPart(int count);
  Expr idOf(Expr edge);
  void sum(EdgeRange edges, Expr feature, Expr sums, int count);
  Expr multiplyRows(Expr destination, Expr source, Expr head);
  void attend(Expr row, EdgeRange edges, Expr feature, Expr part, int count);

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
