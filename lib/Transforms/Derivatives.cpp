#include "lib/Transforms/Derivatives.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numbers>

using namespace mlir;

namespace gnn {
namespace {

using namespace arith;
using namespace math;
using std::numbers::ln2;

bool takesExtreme(Operation *op) { return isa<MaximumFOp, MinimumFOp, MaxNumFOp, MinNumFOp>(op); }

/// The constant that a `maximumf` or `minimumf` clamps its other operand to, as a ReLU does.
Term findBound(Term step) {
  if (isa<MaximumFOp, MinimumFOp>(step.op()))
    for (unsigned side : {1, 0})
      if (step.operand(side).constant())
        return step.operand(side);
  return {};
}

/// As in torch, a tie between two values is shared, and a ReLU at its bound has no gradient.
Term chooseExtreme(Term step, unsigned side, Term result, Term gradient) {
  bool isMax = isa<MaximumFOp, MaxNumFOp>(step.op());
  if (Term bound = findBound(step))
    return select(compare(result, isMax ? Predicate::OLE : Predicate::OGE, bound), 0.0, gradient);
  Term own = step.operand(side);
  Term other = step.operand(1 - side);
  Term loses = compare(own, isMax ? Predicate::OLT : Predicate::OGT, other);
  if (isa<MaxNumFOp, MinNumFOp>(step.op()))
    loses = apply<OrIOp>(loses, compare(own, Predicate::UNO, own));
  Term tie = other.constant() ? other.owner->number(0) : gradient * 0.5;
  return select(loses, 0.0, select(compare(own, Predicate::OEQ, other), tie, gradient));
}

/// The gradient that a step passes to an operand without multiplying it; null for other steps.
Term route(Term step, unsigned side, Term result, Term gradient) {
  Operation *op = step.op();
  if (isa<NegFOp>(op) || (isa<SubFOp>(op) && side == 1))
    return -gradient;
  if (isa<AddFOp, SubFOp, HeadSumOp, gnn::RoundOp>(op) || (isa<FmaOp>(op) && side == 2))
    return gradient;
  if (isa<SelectOp>(op))
    return side == 1 ? select(step.operand(0), gradient, 0.0)
                     : select(step.operand(0), 0.0, gradient);
  return takesExtreme(op) ? chooseExtreme(step, side, result, gradient) : Term();
}

/// Whether a step scales its operand on `side` by a constant, or by a parameter of one value.
bool isScaling(Term step, unsigned side) {
  if (isa<DivFOp>(step.op()))
    return step.operand(1).constant().has_value();
  if (!isa<MulFOp>(step.op()))
    return false;
  Term factor = step.operand(1 - side);
  std::optional<FormulaInput> input = factor.input();
  return factor.constant() ||
         (input && input->endpoint == Endpoint::Parameter && factor.width() == 1);
}

Term sign(Term x) {
  return select(compare(x, Predicate::OEQ, 0.0), 0.0, x.owner->create<CopySignOp>(1.0, x));
}

Term differentiatePower(Term base, Term exponent, unsigned side, Term result) {
  if (side == 0)
    return select(compare(exponent, Predicate::OEQ, 0.0), 0.0,
                  exponent * apply<PowFOp>(base, exponent - 1.0));
  Term isFlat =
      apply<AndIOp>(compare(base, Predicate::OEQ, 0.0), compare(exponent, Predicate::OGE, 0.0));
  return select(isFlat, 0.0, result * apply<LogOp>(base));
}

/// As a product, it keeps its accuracy where `x` is near 1.
Term oneMinusSquare(Term x) { return (1.0 - x) * (x + 1.0); }

/// As in torch, the angle of a zero vector has no gradient.
Term differentiateAngle(Term rise, Term run, unsigned side) {
  Term square = rise * rise + run * run;
  Term isZero = compare(square, Predicate::OEQ, 0.0);
  return select(isZero, 0.0, (side == 0 ? run : -rise) / select(isZero, 1.0, square));
}

/// `gradient` times a step's partial derivative. Null where that is 0, as for `floor`.
Term chain(Term step, unsigned side, Term result, Term gradient) {
  Term x = step.operand(0);
  auto y = [&] { return step.operand(1); };
  return TypeSwitch<Operation *, Term>(step.op())
      .Case<MulFOp, FmaOp>([&](auto) { return gradient * step.operand(1 - side); })
      .Case([&](DivFOp) { return side == 0 ? gradient / y() : -gradient * (result / y()); })
      .Case([&](AbsFOp) { return gradient * sign(x); })
      .Case([&](CopySignOp) { return side == 0 ? gradient * (sign(x) * sign(result)) : Term(); })
      .Case([&](ExpOp) { return gradient * result; })
      .Case([&](Exp2Op) { return gradient * (result * ln2); })
      .Case([&](ExpM1Op) { return gradient * apply<ExpOp>(x); })
      .Case([&](LogOp) { return gradient / x; })
      .Case([&](Log2Op) { return gradient / (x * ln2); })
      .Case([&](Log1pOp) { return gradient / (x + 1.0); })
      .Case([&](SqrtOp) { return gradient / (result * 2.0); })
      .Case([&](RsqrtOp) { return gradient * result * (result * result * -0.5); })
      .Case([&](SigmoidOp) { return gradient * (result * (1.0 - result)); })
      .Case([&](SoftplusOp) { return gradient * apply<SigmoidOp>(x); })
      .Case([&](TanhOp) { return gradient * (1.0 - result * result); })
      .Case([&](ErfOp) {
        return gradient * (apply<ExpOp>(-(x * x)) * (2 * std::numbers::inv_sqrtpi));
      })
      .Case([&](SinOp) { return gradient * apply<CosOp>(x); })
      .Case([&](CosOp) { return gradient * -apply<SinOp>(x); })
      .Case([&](TanOp) { return gradient * (result * result + 1.0); })
      .Case([&](AsinOp) { return gradient * apply<RsqrtOp>(oneMinusSquare(x)); })
      .Case([&](AcosOp) { return gradient * -apply<RsqrtOp>(oneMinusSquare(x)); })
      .Case([&](AtanOp) { return gradient / (x * x + 1.0); })
      .Case([&](Atan2Op) { return gradient * differentiateAngle(x, y(), side); })
      .Case([&](SinhOp) { return gradient * apply<CoshOp>(x); })
      .Case([&](CoshOp) { return gradient * apply<SinhOp>(x); })
      .Case([&](AsinhOp) { return gradient * apply<RsqrtOp>(x * x + 1.0); })
      .Case([&](AcoshOp) { return gradient * apply<RsqrtOp>((x - 1.0) * (x + 1.0)); })
      .Case([&](AtanhOp) { return gradient / oneMinusSquare(x); })
      .Case([&](PowFOp) { return gradient * differentiatePower(x, y(), side, result); })
      .Default(Term());
}

} // namespace

FormulaGradient::FormulaGradient(FormulaBuilder &formula, Operation *op,
                                 const DenseSet<Value> &active)
    : shape(op), yielded(formula.inlineOp(op)), steps(formula.slice(yielded)) {
  for (Term term : steps) {
    auto isActive = [&](Value operand) { return activeTerms.contains(operand); };
    if (term.op() ? term.value.getType().isF32() && llvm::any_of(term.op()->getOperands(), isActive)
                  : active.contains(term.input()->tensor))
      activeTerms.insert(term.value);
  }
}

Term FormulaGradient::sumHeads(Term term, int64_t width) const {
  return width > shape.heads ? headSum(term, shape.heads, width) : term;
}

void FormulaGradient::add(Term term, Term gradient, bool fromWide, bool gated) {
  Gradient &sum = gradients[term.value];
  (fromWide ? sum.wide : sum.narrow) += gradient;
  sum.gated |= gated;
}

void FormulaGradient::seed(Term term, Term gradient, int64_t width, bool gated) {
  if (width < shape.heads)
    gradient = gradient / static_cast<double>(shape.heads);
  if (activeTerms.contains(term.value))
    add(term, gradient, width > shape.heads, gated);
}

void FormulaGradient::offerResult(Term term, Value tensor, Endpoint rows) {
  if (!term.op() || term.width() != widthOf(tensor))
    return;
  // Rounding to 16 bits keeps a value's side of 0, but not of any other bound.
  Term bound = findBound(term);
  if ((bound && bound.constant() == 0) ||
      (getElementTypeOrSelf(tensor).isF32() &&
       (bound || isa<ExpOp, Exp2Op, SqrtOp, RsqrtOp, TanhOp, SigmoidOp>(term.op()))))
    stored[term.value] = term.owner->read(tensor, rows);
}

SmallVector<std::pair<Term, Term>> FormulaGradient::propagate() {
  SmallVector<std::pair<Term, Term>> elements;
  for (Term step : llvm::reverse(steps)) {
    auto [wide, gradient, gated] = gradients.lookup(step.value);
    if (wide)
      gradient += isWide(step) ? wide : sumHeads(wide, shape.width);
    if (!gradient)
      continue;
    Operation *op = step.op();
    if (!op) {
      bool isParameter = step.input()->endpoint == Endpoint::Parameter;
      elements.insert(isParameter ? elements.end() : elements.begin(), {step, gradient});
      continue;
    }
    Term result = stored.lookup_or(step.value, step);
    for (unsigned side = 0; side < op->getNumOperands(); ++side) {
      if (!activeTerms.contains(op->getOperand(side)))
        continue;
      Term part = route(step, side, result, gradient);
      if (!part) {
        part = chain(step, side, result, gradient);
        // 0 times infinity would be NaN. An exponential overflows in a sigmoid that is merely flat.
        // Only a NaN is replaced, since a finite product has a derivative of its own at 0.
        if (part && (gated || isa<ExpOp>(op)) && !isScaling(step, side))
          part = select(apply<AndIOp>(compare(gradient, Predicate::OEQ, 0.0),
                                      compare(part, Predicate::UNO, part)),
                        0.0, part);
      }
      if (part)
        add(step.operand(side), part,
            isWide(step) || (isa<HeadSumOp>(op) && shape.width > shape.heads),
            gated || isa<SelectOp>(op) || takesExtreme(op));
    }
  }
  return elements;
}

} // namespace gnn
