// With slope s, and b no more than the limit on |a|, beyond which the steep branch always wins:
//
//   steep(a) = exp(a + limit + least)    shallow(a) = exp(s a + lift)
//   scale(b) = exp((1 - s) b + lift - limit - least)    base(b) = s b - lift
//
// The constants keep every factor that matters, and every weight, a normal number.

#include "lib/Conversion/Windows/Factors.h"

#include <numbers>

using namespace mlir;

namespace gnn {

/// `exp(x * factor + offset)`
static Expr power(Expr x, Expr factor, Expr offset) {
  Expr log2e = number(std::numbers::log2e);
  return emit<kernel::Exp2FastOp>(f32(), x * (factor * log2e) + offset * log2e);
}

std::array<Expr, 3> Factors::computeConstants() const {
  Expr slope = let("slope", score.slope ? ScoreFormula(tiles.form, 0, {})(score.slope) : number(1));
  Expr rest = let("rest", 2 - slope);
  Expr limit = let("limit", minimum(number(most / 2 - least) / rest, number((most - least) / 2)));
  return {slope, limit, let("lift", number(most) - limit * rest)};
}

/// A lane takes two adjacent columns. Padding repeats a real source and a real head.
void Factors::fetch(Expr lane, const Stage &stage) {
  const StagedValues &values = tiles.sourceValues.front();
  int piece = values.piece();
  fetched = Array("fetched", values.global.element(), 2 * values.count, /*zeroed=*/true);
  when(lane < shape.columns / 2, [&] {
    for (Expr i : unrolled("i", fetched.size / piece)) {
      Expr source = let(
          "source", maximum(tiles.columnsOf(stage.step)[lane * 2 + i * piece / values.count], 0));
      Expr head = let("head", tiles.firstValueOf(values) + i * piece % values.count);
      head = select(isWithin(head, values.global.width, values.count), head, 0);
      fetched.part(i, piece).fetch(values.global.gatherAt(source, head));
    }
  });
}

void Factors::fill(Expr lane, const Stage &stage) const {
  const StagedValues &values = tiles.sourceValues.front();
  auto [slope, limit, lift] = computeConstants();
  Expr largest = variable("largest", number(0));
  when(lane < shape.columns / 2, [&] {
    for (Expr i : unrolled("i", 2))
      fetched.part(i, values.count)
          .storeTo(values.inSlot(stage.index, StagedValues::slotOf(lane * 2 + i)));
    for (Expr head : unrolled("head", shape.slabHeads())) {
      Expr index = shape.slabHeads() < values.count
                       ? tiles.firstFeature / shape.headFeatures % values.count
                       : head;
      Array a = floats("a", 2).fill([&](Expr i) {
        return fetched((tiles.form.shape.of(score.source) > 1 ? index : 0) + i * values.count);
      });
      RegisterTile factors(floats("factors", 4));
      for (int i : {0, 1})
        accumulate(Reducer::Max, largest, 0, emit<math::AbsFOp>(a[i]));
      factors.part(0, 4).fill([&](Expr i) { return power(a[i], 1, limit + number(least)); });
      factors.part(1, 4).fill([&](Expr i) { return power(a[i], slope, lift); });
      factors.toOperand(element).storeTo(entryOf(stage, head, lane / 8, lane % 4) +
                                         lane / 4 % 2 * 2);
    }
  });
  // A NaN is out of range too, and so is every tile if the factors can't hold the slope.
  Expr isInRange = limit >= *largest;
  if (isa_and_present<BlockArgument>(score.slope))
    isInRange = isInRange && slope >= 0 && 1 >= slope;
  Expr isAnyLarge = let("is_any_large", anyLane(!isInRange));
  when(lane == 0, [&] { outOfRange.store(stage.index, select(isAnyLarge, integer(1), 0)); });
}

Expr Factors::scaleOf(Expr b) const {
  auto [slope, limit, lift] = computeConstants();
  Expr scale = let("scale", power(minimum(b, limit), 1 - slope, lift - limit - number(least)));
  return emit<kernel::PackOp>(scale, scale, element);
}

Expr Factors::baseOf(Expr b) const {
  auto [slope, limit, lift] = computeConstants();
  return maximum(b * slope, b - (1 - slope) * limit) - lift;
}

void Factors::weigh(Array fragment, Expr head, Expr step, Expr scales) const {
  Expr blockHead = tiles.warpFeature / shape.headFeatures + head;
  Array entry = words("entry", 4).load(entryOf(tiles.stage, blockHead, step, laneIndex() % 4));
  fragment.fill([&](Expr j) {
    Expr steep = emit<kernel::PairProductOp>(entry[j / 2 * 2], scales[j % 2], element);
    return emit<kernel::PairMaxOp>(steep, entry[j / 2 * 2 + 1], element) & tiles.maskOf(step, j);
  });
}

} // namespace gnn
