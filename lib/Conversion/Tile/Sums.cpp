#include "lib/Conversion/Tile/Sums.h"

#include <cfloat>
#include <numbers>

using namespace mlir;

namespace gnn {

void CompensatedSums::add(Expr i, Expr value) const {
  Expr addend = let("addend", value - errors[i]);
  Expr sum = let("sum", sums[i] + addend);
  errors.store(i, select(isFinite(sum), sum - sums[i] - addend, 0));
  sums.store(i, sum);
}

void CompensatedSums::addAll(Elements values, int count) const {
  for (Expr i : unrolled("i", count))
    add(i, values(i));
}

Expr identityOf(Reducer reducer) {
  if (reducer == Reducer::Softmax)
    return number(-FLT_MAX);
  return number(isLinear(reducer) ? 0 : reducer == Reducer::Max ? -INFINITY : INFINITY);
}

void accumulate(Reducer reducer, Expr sums, Expr i, Expr value) {
  if (reducer == Reducer::Max)
    sums.store(i, emit<arith::MaximumFOp>(sums[i], value));
  else if (reducer == Reducer::Min)
    sums.store(i, emit<arith::MinimumFOp>(sums[i], value));
  else
    sums.add(i, value);
}

Expr exponential(Expr x) {
  return emit<kernel::Exp2FastOp>(f32(), x * number(std::numbers::log2e));
}

void mergeSoftmax(Expr peak, Array sums, Expr otherPeak, Elements otherSums, Expr first,
                  int stride) {
  Expr own = let("own_peak", *peak);
  Expr other = let("other_peak", otherPeak);
  // `maximum` passes over a NaN, which reaches the sums through its own weight.
  Expr higher = let("higher", maximum(own, other));
  Expr ownShare = let("own_share", exponential(own - higher));
  Expr otherShare = let("other_share", exponential(other - higher));
  peak.set(higher);
  for (Expr i : unrolled("i", sums.size / stride)) {
    Expr index = first + i * stride;
    sums.store(index, sums[index] * ownShare + otherSums(index) * otherShare);
  }
}

void redoSums(Array sums, Expr begin, Expr end, int step, function_ref<void(Expr)> add) {
  comment("A NaN or an infinity may have spoilt these sums, so they are made again.");
  // Counting down can't overflow, however close to 2^31 the end is.
  Expr left = variable("left", integer(end - begin));
  auto takeStep = [&] {
    add(let("first", end - *left));
    Expr isOpen = variable("is_open", boolean(0));
    for (Expr i : unrolled("i", sums.size))
      isOpen.set(*isOpen | (sums[i] == sums[i]));
    left.set(select(*isOpen, *left - step, 0));
  };
  loopWhile([&] { return *left > 0; }, takeStep);
}

void redoProducts(Array sums, int64_t depth, int step, Elements left,
                  function_ref<Expr(Expr, Expr)> right) {
  redoSums(sums, 0, depth, step, [&](Expr first) {
    for (Expr offset : unrolled("k", step)) {
      Expr k = let("depth", first + offset);
      Expr value = let("value", left(k));
      sums.addAll([&](Expr i) { return value * right(k, i); });
    }
  });
}

} // namespace gnn
