// With slope s, and b no more than the limit on |a|, beyond which the steep branch always wins:
//
//   steep(a) = exp(a + limit + least)    shallow(a) = exp(s a + lift)
//   scale(b) = exp((1 - s) b + lift - limit - least)    base(b) = s b - lift
//
// The constants keep every factor that matters, and every weight, a normal number.

#include "lib/Conversion/TileFactors.h"

#include "lib/Conversion/Softmax.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <numbers>

using namespace mlir;

namespace gnn {

TileFactors::TileFactors(TileKernel &tiles, const ScoreForm &form)
    : tiles(tiles), kernel(tiles.kernel), shape(tiles.shape), form(form), score(*form.additive),
      hasHeads(form.shape.of(score.source) > 1), element(form.element()),
      least(element.isF16() ? -9.5 : -30), most(element.isF16() ? 11 : 30) {
  table = kernel.shared("ring_factors", kernel.i32(), shape.stages * shape.factorWords());
  outOfRange = kernel.shared("out_of_range", kernel.i32(), shape.stages, 4);
}

TileFactors::Constants TileFactors::computeConstants() {
  Expr slope = kernel.let("slope", score.slope ? TileFormula(kernel, form).evaluate(score.slope)
                                               : number(1));
  Expr rest = kernel.let("rest", 2 - slope);
  Expr limit = number(most / 2 - least) / rest;
  limit = kernel.let("limit", kernel.call<arith::MinNumFOp>(limit, number((most - least) / 2)));
  Expr drop = limit * rest;
  return {slope, limit, kernel.let("lift", number(most) - drop)};
}

Expr TileFactors::power(Expr x, Expr factor, Expr offset) {
  Expr log2e = number(std::numbers::log2e);
  Expr scaled = x * (factor * log2e);
  return kernel.call<kernel::Exp2FastOp>(kernel.f32(), scaled + offset * log2e);
}

Expr TileFactors::pack(Expr low, Expr high) {
  return kernel.call<kernel::PackOp>(low, high, element);
}

/// Four words: `steep` and `shallow` of a pair of columns, and of the pair 8 further on.
Expr TileFactors::entryOf(const Stage &stage, Expr head, Expr step, Expr pair) const {
  Expr first = table + stage.index * shape.factorWords();
  Expr own = first + pair * 4;
  return own + (head * shape.steps() + step) * kBand;
}

/// A lane takes two adjacent columns. Padding repeats a real source and a real head.
void TileFactors::fetch(Expr lane, const Stage &stage) {
  const StagedValues &values = tiles.sourceValues.front();
  int piece = values.piece();
  fetched = kernel.array("fetched", values.ring.elementType(), 2 * values.count, /*zeroed=*/true);
  kernel.when(lane < shape.columns / 2, [&] {
    kernel.unrolled("i", 2 * values.count / piece, [&](Expr i) {
      Expr column = lane * 2;
      column = column + i * piece / values.count;
      Expr source = kernel.let("source", maximum(tiles.columnsOf(stage.step)[column], 0));
      Expr head = tiles.firstValueOf(values);
      head = kernel.let("head", head + i * piece % values.count);
      head = select(isWithin(head, values.global.width, values.count), head, 0);
      Expr to = fetched + i * piece;
      kernel.fetch(to, values.global.gatherAt(kernel, source, head), piece);
    });
  });
}

void TileFactors::fill(Expr lane, const Stage &stage) {
  const StagedValues &values = tiles.sourceValues.front();
  Constants constants = computeConstants();
  Expr largest = kernel.variable("largest", number(0));
  kernel.when(lane < shape.columns / 2, [&] {
    kernel.unrolled("i", 2, [&](Expr i) {
      Expr to = values.inSlot(stage.index, StagedValues::slotOf(lane * 2 + i));
      kernel.copy(to, fetched + i * values.count, values.count, values.count);
    });
    kernel.unrolled("head", shape.slabHeads(), [&](Expr head) {
      Expr index = 0;
      if (hasHeads)
        index = shape.slabHeads() < values.count
                    ? tiles.firstFeature / shape.headFeatures % values.count
                    : head;
      std::array<Expr, 2> steep, shallow;
      for (int i : {0, 1}) {
        Expr a = kernel.let("a", toFloat(fetched[index + Expr(i) * values.count]));
        Expr size = kernel.call<math::AbsFOp>(a);
        largest.store(0, kernel.call<arith::MaximumFOp>(largest[0], size));
        steep[i] = power(a, 1, constants.limit + number(least));
        shallow[i] = power(a, constants.slope, constants.lift);
      }
      Expr words = kernel.array("words", kernel.i32(), 2);
      words.store(0, pack(steep[0], steep[1]));
      words.store(1, pack(shallow[0], shallow[1]));
      Expr step = lane / 8;
      Expr entry = entryOf(stage, head, step, lane % 4);
      kernel.copy(entry + lane / 4 % 2 * 2, words, 2, 2);
    });
  });
  Expr size = largest[0];
  Expr isLarge = kernel.call<arith::CmpFOp>(arith::CmpFPredicate::UGT, size, constants.limit);
  if (isa_and_present<BlockArgument>(score.slope)) {
    // With a slope that the factors can't hold, every tile is scored element by element.
    isLarge =
        isLarge | kernel.call<arith::CmpFOp>(arith::CmpFPredicate::ULT, constants.slope, number(0));
    isLarge =
        isLarge | kernel.call<arith::CmpFOp>(arith::CmpFPredicate::UGT, constants.slope, number(1));
  }
  Expr isAnyLarge = kernel.let("is_any_large", kernel.call<kernel::WarpAnyOp>(isLarge));
  kernel.when(isZero(lane),
              [&] { outOfRange.store(stage.index, select(isAnyLarge, kernel.integer(1), 0)); });
}

Expr TileFactors::areInRange(const Stage &stage) const { return isZero(outOfRange[stage.index]); }

Expr TileFactors::scaleOf(Expr b) {
  auto [slope, limit, lift] = computeConstants();
  Expr bounded = kernel.call<arith::MinNumFOp>(b, limit);
  Expr offset = lift - limit;
  offset = offset - number(least);
  Expr scale = kernel.let("scale", power(bounded, 1 - slope, offset));
  return pack(scale, scale);
}

Expr TileFactors::baseOf(Expr b) {
  auto [slope, limit, lift] = computeConstants();
  Expr shallow = b * slope;
  return higherPeak(shallow, b - (1 - slope) * limit) - lift;
}

void TileFactors::weigh(Expr fragment, const Stage &stage, Expr lane, Expr head, Expr step,
                        Expr scales, Expr bits) {
  Expr words = kernel.array("words", kernel.i32(), 4);
  kernel.copy(words, entryOf(stage, head, step, lane % 4), 4, 4);
  kernel.unrolled("j", kFragment, [&](Expr j) {
    Expr pair = kernel.let("pair", words + j / 2 * 2);
    Expr steep = pair[0];
    steep = kernel.call<kernel::PairProductOp>(steep, scales[j % 2], element);
    Expr weights = kernel.call<kernel::PairMaxOp>(steep, pair[1], element);
    fragment.store(j, weights & kernel.call<kernel::HalfMasksOp>(bits, step * kFragment + j));
  });
}

} // namespace gnn
