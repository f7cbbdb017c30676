// How a group of lanes shares a row of features, and evaluates a formula on it.
#ifndef GNN_LIB_CONVERSION_EDGES_LANES_H
#define GNN_LIB_CONVERSION_EDGES_LANES_H

#include "dialects/GNN/Formula.h"
#include "lib/Conversion/Tile/Evaluation.h"
#include "lib/Conversion/Tile/Matrix.h"

namespace gnn {

/// Each lane works within one head, so that it has one of each per-head value. A head's lanes take
/// its vectors in turn. A formula without heads has one, which slabs may divide.
struct GroupShape {
  /// A group with about `features` of a formula's, in vectors of `vector`. It has more where a
  /// head is wider than that and must stay whole.
  static GroupShape cover(const FormulaShape &formula, int lanes, int features, int vector);

  int sumsPerLane() const { return vectors * vector; }
  int headFeatures() const { return headLanes * sumsPerLane(); }
  int64_t slabs() const {
    return heads > 1 ? llvm::divideCeilSigned(heads, lanes / headLanes)
                     : llvm::divideCeilSigned(headWidth, headFeatures());
  }

  int lanes, vectors, vector;
  int64_t headWidth, heads = 1;
  int headLanes = lanes;
};

/// One lane's part of a row.
struct LanePlace : GroupShape {
  /// Finds this thread's.
  void locate();
  /// Where one of the lane's vectors starts in the row.
  Expr featureOf(Expr index) const {
    return head * headWidth + feature + index * (headLanes * vector);
  }
  Expr isInRow(Expr index) const {
    return isWithin(feature + index * (headLanes * vector), headWidth, headFeatures());
  }
  /// Calls `store` with the start in the row, the start among the lane's values and the length of
  /// each run of features that this lane owns, in a tensor of `rowWidth` features.
  void forEachOwned(int64_t rowWidth,
                    function_ref<void(Expr feature, Expr first, int count)> store) const;

  /// The lane in its group, and where its first vector starts in its head.
  Expr lane, feature;
  /// A lane past the last head repeats its work, and stores nothing.
  Expr head = 0, hasHead = 1;
};

/// What a lane holds of some rows of a formula's input.
class HeldRows {
public:
  HeldRows() = default;
  /// A `packed` matrix has that many values for each head, side by side.
  HeldRows(const LanePlace &place, const Matrix &matrix, int rows = 1, bool zeroed = false,
           int packed = 1)
      : place(&place), matrix(matrix), packed(packed),
        count(isWide() ? place.sumsPerLane() : packed),
        values(isWide() ? "rows" : "head_values", matrix.element(), rows * count, zeroed) {}

  void fetch(Expr slot, Expr row, Expr isValid) const;
  /// `i` counts the lane's features, or its packed values. It is ignored if there is only one.
  Expr element(Expr slot, Expr i) const { return values(count > 1 ? slot * count + i : slot); }

private:
  bool isWide() const { return matrix.width > place->heads * packed; }

  const LanePlace *place = nullptr;
  Matrix matrix;
  int packed = 1, count = 0;
  Array values;
};

inline Expr combineFor(HeadOp op, Expr a, Expr b) {
  return isa<HeadSumOp>(*op) ? a + b : maximum(a, b);
}

/// One evaluation of a formula by a group of lanes. A value that is the same across a head is
/// computed once by each of its lanes, and a wide one for each of the lane's features.
struct LaneFormula {
  /// Computes all of `value` that isn't wide. This may shuffle, so the whole warp must be here.
  void prepare(Value value);
  /// A prepared value at the lane's feature `i`, which may be unset unless the value is wide.
  Expr at(Value value, Expr i = {});
  /// Stores the lane's part of a prepared value in a row of `out`.
  void store(Value value, const Matrix &out, Expr row);
  Expr reduceHead(HeadOp op);
  /// The sum or peak of the lane's own features of a wide value.
  Expr reduceInLane(HeadOp op);

  const FormulaShape &formula;
  const LanePlace &place;
  std::function<Expr(unsigned input, Expr i)> element;
  Edge edge;
  /// Every prepared value. A wide one is unset.
  Known narrow = Known();
  /// If set, it reduces the heads of wide values.
  std::function<Expr(HeadOp)> reduceElsewhere = nullptr;
};

} // namespace gnn

#endif
