#include "lib/Conversion/Tile/Expr.h"

using namespace mlir;
using namespace mlir::arith;

namespace gnn {

/// Creates `Op`, with the type of whichever operand isn't a constant.
template <typename Op, typename... Leading>
static Expr binary(Expr a, Expr b, Leading... leading) {
  Type type = (a.constant() ? b : a).type();
  auto op = Op::create(currentBuilder(), leading..., a.as(type), b.as(type));
  if constexpr (llvm::is_one_of<Op, AddIOp, SubIOp, MulIOp>::value)
    op.setOverflowFlags(IntegerOverflowFlags::nsw);
  return op->getResult(0);
}

template <typename Op, typename Fold, typename... Leading>
static Expr foldOr(Expr a, Expr b, Fold fold, Leading... leading) {
  std::optional<int64_t> left = a.constant(), right = b.constant();
  return left && right ? Expr(fold(*left, *right)) : binary<Op>(a, b, leading...);
}

static bool isFloat(Expr a, Expr b) {
  return isa_and_present<FloatType>(a.type()) || isa_and_present<FloatType>(b.type());
}

template <typename Fold>
static Expr compare(Expr a, Expr b, Fold fold, CmpIPredicate integers, CmpFPredicate floats) {
  return isFloat(a, b) ? binary<CmpFOp>(a, b, floats) : foldOr<CmpIOp>(a, b, fold, integers);
}

/// -1 unless the value is a constant power of two.
static int exactLog2(Expr value) {
  auto bits = static_cast<uint64_t>(value.constant().value_or(0));
  return llvm::isPowerOf2_64(bits) ? llvm::countr_zero(bits) : -1;
}

Expr number(double value) { return emit<ConstantOp>(TypedAttr(FloatAttr::get(f32(), value))); }

Value Expr::as(Type type) const {
  if (!known)
    return op;
  if (isa<FloatType>(type))
    return ConstantOp::create(currentBuilder(), FloatAttr::get(type, static_cast<double>(*known)));
  return ConstantOp::create(currentBuilder(), currentBuilder().getIntegerAttr(type, *known));
}

Expr Expr::operator[](Expr index) const { return emit<kernel::LoadOp>(elementType(), op, index); }

void Expr::store(Expr index, Expr element) const {
  if (element.type() && element.type() != elementType())
    element = emit<TruncFOp>(elementType(), element);
  emit<kernel::StoreOp>(element.as(elementType()), op, index);
}

Expr operator+(Expr a, Expr b) {
  if (isFloat(a, b))
    return binary<AddFOp>(a, b);
  if (a.known == 0 || b.known == 0)
    return b.known == 0 ? a : b;
  if (isa_and_present<kernel::PointerType>(a.type()))
    return emit<kernel::OffsetOp>(a.type(), a, b);
  return foldOr<AddIOp>(a, b, std::plus());
}

Expr operator-(Expr a, Expr b) {
  if (isFloat(a, b))
    return binary<SubFOp>(a, b);
  return b.known == 0 ? a : foldOr<SubIOp>(a, b, std::minus());
}

Expr operator*(Expr a, Expr b) {
  if (isFloat(a, b))
    return binary<MulFOp>(a, b);
  if (a.known == 0 || b.known == 1)
    return a;
  return b.known == 0 || a.known == 1 ? b : foldOr<MulIOp>(a, b, std::multiplies());
}

Expr operator/(Expr a, Expr b) {
  if (isFloat(a, b))
    return binary<DivFOp>(a, b);
  int shift = exactLog2(b);
  return shift < 0 ? foldOr<DivSIOp>(a, b, std::divides()) : shift == 0 ? a : a >> shift;
}

Expr operator%(Expr a, Expr b) {
  int shift = exactLog2(b);
  return shift < 0 ? foldOr<RemSIOp>(a, b, std::modulus()) : shift == 0 ? 0 : a & (b - 1);
}

Expr operator&(Expr a, Expr b) { return foldOr<AndIOp>(a, b, std::bit_and()); }
Expr operator|(Expr a, Expr b) { return foldOr<OrIOp>(a, b, std::bit_or()); }
Expr operator^(Expr a, Expr b) { return foldOr<XOrIOp>(a, b, std::bit_xor()); }
Expr operator>>(Expr a, Expr b) {
  return foldOr<ShRSIOp>(a, b, [](int64_t bits, int64_t shift) { return bits >> shift; });
}

Expr operator<(Expr a, Expr b) {
  return compare(a, b, std::less(), CmpIPredicate::slt, CmpFPredicate::OLT);
}
Expr operator>(Expr a, Expr b) {
  return compare(a, b, std::greater(), CmpIPredicate::sgt, CmpFPredicate::OGT);
}
Expr operator>=(Expr a, Expr b) {
  return compare(a, b, std::greater_equal(), CmpIPredicate::sge, CmpFPredicate::OGE);
}
Expr operator==(Expr a, Expr b) {
  return compare(a, b, std::equal_to(), CmpIPredicate::eq, CmpFPredicate::OEQ);
}
Expr operator!=(Expr a, Expr b) {
  return compare(a, b, std::not_equal_to(), CmpIPredicate::ne, CmpFPredicate::UNE);
}
Expr operator&&(Expr a, Expr b) {
  return a.known ? select(a, b, 0) : b.known ? select(b, a, 0) : a & b;
}

Expr minimum(Expr a, Expr b) {
  return isFloat(a, b) ? binary<MinNumFOp>(a, b) : foldOr<MinSIOp>(a, b, std::ranges::min);
}
Expr maximum(Expr a, Expr b) {
  return isFloat(a, b) ? binary<MaxNumFOp>(a, b) : foldOr<MaxSIOp>(a, b, std::ranges::max);
}

Expr select(Expr condition, Expr ifTrue, Expr ifFalse) {
  if (condition.constant())
    return condition.constant() == 0 ? ifFalse : ifTrue;
  return binary<SelectOp>(ifTrue, ifFalse, condition.as({}));
}

Expr toInt64(Expr integer) {
  return integer.constant() || integer.type() == i64() ? integer : emit<ExtSIOp>(i64(), integer);
}

Expr toFloat(Expr value) {
  if (value.type().isInteger())
    return emit<SIToFPOp>(f32(), value);
  return value.type().isF32() ? value : emit<ExtFOp>(f32(), value);
}

} // namespace gnn
