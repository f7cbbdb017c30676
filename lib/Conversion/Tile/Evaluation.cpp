#include "lib/Conversion/Tile/Evaluation.h"

#include "lib/Conversion/Tile/Sums.h"

#include "mlir/IR/Matchers.h"
#include "llvm/ADT/SmallVectorExtras.h"

#include <numbers>

using namespace mlir;

namespace gnn {

/// SplitMix64, as the interpreter has it. Its integers wrap, which Expr's operators must not.
static Expr drawUniform(RandomOp op, Expr seed, const Edge &edge, Expr index) {
  auto multiply = [](Expr bits, uint64_t factor) {
    return emit<arith::MulIOp>(bits, Expr(static_cast<int64_t>(factor)).as(i64()));
  };
  auto shift = [](Expr bits, Expr by) { return emit<arith::ShRUIOp>(bits, by.as(i64())); };
  auto fold = [&](Expr bits, int by) { return bits ^ shift(bits, by); };
  auto mix = [&](Expr bits) {
    return fold(
        multiply(fold(multiply(fold(bits, 30), 0xBF58476D1CE4E5B9), 27), 0x94D049BB133111EB), 31);
  };
  auto join = [](Expr high, Expr low) {
    Expr bits = emit<arith::ExtUIOp>(i64(), low);
    return high.constant() == 0 ? bits : toInt64(high) * (int64_t{1} << 32) | bits;
  };
  Expr edgeKey = edge.loops.exist() ? select(edge.id < 0, ~edge.destination, edge.id) : edge.id;
  Expr key = mix(join(int64_t{op.getStream()}, emit<arith::BitcastOp>(i32(), seed)));
  Expr step = multiply(join(index, edgeKey), 0x9E3779B97F4A7C15);
  Expr top = shift(mix(emit<arith::AddIOp>(key, step)), 40);
  return toFloat(emit<arith::TruncIOp>(i32(), top)) * number(0x1p-24);
}

/// To 15 bits. Near 0, adding 1 would lose more, so a series takes over.
static Expr roughLog1p(Expr x) {
  Expr logarithm = emit<kernel::Log2FastOp>(f32(), x + 1) * number(std::numbers::ln2);
  return select(emit<math::AbsFOp>(x) < number(0x1p-7), x - x * x * number(0.5), logarithm);
}

/// For `x` from 0 to 1, as twice the series of atanh(x / (2 + x)). It needs no range reduction.
static Expr log1pOfFraction(Expr x) {
  Expr ratio = emit<kernel::DivideFastOp>(f32(), x, x + 2), square = ratio * ratio;
  Expr series = number(2.0 / 13);
  for (int power = 11; power > 0; power -= 2)
    series = series * square + number(2.0 / power);
  return series * ratio;
}

Expr Evaluation::evaluate(Value value, function_ref<Expr(Value)> supply) {
  Expr result = known.lookup(value);
  if (!result.isSet() && supply)
    result = supply(value);
  if (result.isSet())
    return known[value] = result;
  Operation *op = value.getDefiningOp();
  auto operands = llvm::map_to_vector(
      op->getOperands(), [&](Value operand) { return evaluate(operand, supply).as({}); });
  if (isa<IsLoopOp>(op)) {
    result = edge.source == edge.destination;
  } else if (auto random = dyn_cast<RandomOp>(op)) {
    int64_t width = random.getWidth();
    result = drawUniform(random, operands[0], edge,
                         width == 1      ? 0
                         : width > heads ? feature
                                         : head);
  } else if (isa<DetachOp>(op)) {
    result = operands[0];
  } else if (isa<SigmoidOp>(op)) {
    result = emit<kernel::DivideFastOp>(f32(), number(1),
                                        exponential(emit<arith::NegFOp>(operands[0])) + 1);
  } else if (isa<SoftplusOp>(op)) {
    Expr small = exponential(emit<arith::NegFOp>(emit<math::AbsFOp>(operands[0])));
    result = maximum(operands[0], number(0)) + (isNarrow ? roughLog1p : log1pOfFraction)(small);
  } else if (dividesFast && isa<arith::DivFOp>(op) && !matchPattern(operands[1], m_Constant())) {
    result = emit<kernel::DivideFastOp>(f32(), operands[0], operands[1]);
  } else if (isNarrow && isa<math::ExpOp>(op)) {
    result = exponential(operands[0]);
  } else if (isNarrow && isa<math::Log1pOp>(op)) {
    result = roughLog1p(operands[0]);
  } else if (isa<RoundOp>(op)) {
    result = emit<kernel::SettleOp>(f32(), operands[0]);
  } else {
    Operation *copy = currentBuilder().clone(*op);
    copy->setOperands(operands);
    result = copy->getResult(0);
  }
  return known[value] = result;
}

} // namespace gnn
