#ifndef GNN_LIB_CONVERSION_OUTPUT_REDO_H
#define GNN_LIB_CONVERSION_OUTPUT_REDO_H

#include "lib/Conversion/Tile/Evaluation.h"
#include "lib/Conversion/Tile/Matrix.h"
#include "lib/Conversion/Tile/Sums.h"

namespace gnn {

/// Makes a row's sums again from its true edges, if they came out of tiles non-finite.
///
/// Several threads can share a row. Each makes a *part*: an array of sums, which for a softmax are
/// followed by the total of their weights, and the peak that all are relative to.
class Redo {
public:
  using EdgeRange = std::pair<Expr, Expr>;

  /// For one result of an op on tiles. Adds the parameters that it needs to the kernel.
  Redo(AggregateOp op, Value result);

  /// Attention's sums come out as its results times `divisor`, if that is set.
  void unlessFinite(Expr row, Expr feature, Array sums, Expr divisor) const;

  EdgeRange edgesOf(Expr row) const {
    return {let("edge_begin", offsets[row]), let("edge_end", offsets[row + 1])};
  }
  int partSize(int count) const { return count + (isAttention ? 2 : 0); }
  Array addEdges(Expr row, EdgeRange edges, Expr feature, int count) const;
  /// Makes one part of `partCount`, which are `stride` apart from `first` on.
  Array addParts(Expr first, int partCount, int stride, int count) const;

private:
  Array startPart(int count) const;
  Expr weightOf(Expr edge) const;
  Expr multiplyRows(const Edge &edge, Expr head) const;
  void sum(EdgeRange edges, Expr feature, Array sums) const;
  void sumMessages(Expr row, EdgeRange edges, Expr feature, Array sums) const;

  /// Unset for a sparse product.
  std::optional<ScoreForm> form;
  Value message;
  bool isAttention;
  AddedLoops loops;
  Expr offsets, columns, edgeIds, weights, columnScales;
  Matrix features;
};

} // namespace gnn

#endif
