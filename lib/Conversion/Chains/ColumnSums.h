#ifndef GNN_LIB_CONVERSION_CHAINS_COLUMNSUMS_H
#define GNN_LIB_CONVERSION_CHAINS_COLUMNSUMS_H

#include "lib/Conversion/Chains/Walk.h"

namespace gnn {

/// The sum of all of a chain's rows. Each warp leaves a partial sum.
class ColumnSums {
public:
  ColumnSums(const Walk &walk, const Sweep &sweep, Value result, int &spareSharedBytes);

  /// `values` is the sum of the lane's two rows, for one run. The whole warp must be here.
  void add(Expr run, Array values) const;
  /// After the last turn. The partial sums are then added by another kernel.
  PartialSum store() const;

private:
  const Walk &walk;
  Value result;
  RowLayout layout;
  OwnArrays sums;
};

} // namespace gnn

#endif
