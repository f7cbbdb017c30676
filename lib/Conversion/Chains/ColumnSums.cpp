#include "lib/Conversion/Chains/ColumnSums.h"

namespace gnn {

ColumnSums::ColumnSums(const Walk &walk, const Sweep &sweep, Value result, int &spareSharedBytes)
    : walk(walk), result(result), layout(walk.plan.layoutOf(result)),
      sums(OwnArrays::forSums("column_sums", 1, layout.runs(), sweep, walk, spareSharedBytes)) {
  sums.setAll(number(0));
}

void ColumnSums::add(Expr run, Array values) const {
  // At each step a lane keeps half of its sums, and gets the other lane's values for those.
  for (int mask = kRowLanes; mask < kWarpSize; mask *= 2) {
    int count = std::max(values.size / 2, 1), upper = values.size / 2;
    Expr isUpper = (walk.lane & mask) != 0;
    values = floats("halved", count).fill([&](Expr i) {
      return select(isUpper, values[upper + i], values[i]) +
             shuffleXor(select(isUpper, values[i], values[upper + i]), mask);
    });
  }
  values.add(0, sums.load(run)[0]);
  sums.store(run, values);
}

PartialSum ColumnSums::store() const {
  Buffer buffer = KernelBuilder::current().program.allocate(walk.ranges.warps, layout.width);
  Matrix partials("partials", buffer);
  Expr offset = 0;
  for (int mask = kRowLanes, count = layout.run / 2; count > 0; mask *= 2, count /= 2)
    offset = offset + walk.lane / mask % 2 * count;
  for (Expr run : unrolled("run", layout.runs())) {
    Expr feature = let("feature", walk.featureOf(layout, run) + offset);
    when(walk.hasRows && walk.lane < layout.stride() && feature < layout.width,
         [&] { partials.at(walk.ownWarp, feature).set(sums.load(run)[0]); });
  }
  return {buffer, walk.ranges.warps, result};
}

} // namespace gnn
