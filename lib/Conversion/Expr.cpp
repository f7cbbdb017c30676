#include "lib/Conversion/Expr.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace gnn {

/// Creates `Op`, with the builder and type of whichever operand isn't a constant.
template <typename Op, typename... Leading>
static Expr binary(Expr a, Expr b, Leading... leading) {
  const Expr &variable = a.constant() ? b : a;
  ImplicitLocOpBuilder &builder = variable.builder();
  Value left = a.as(builder, variable.type());
  auto op = Op::create(builder, leading..., left, b.as(builder, variable.type()));
  if constexpr (llvm::is_one_of<Op, arith::AddIOp, arith::SubIOp, arith::MulIOp>::value)
    op.setOverflowFlags(arith::IntegerOverflowFlags::nsw);
  return {builder, op};
}

template <typename Op, typename Fold, typename... Leading>
static Expr foldOr(Expr a, Expr b, Fold fold, Leading... leading) {
  std::optional<int64_t> left = a.constant();
  std::optional<int64_t> right = b.constant();
  return left && right ? Expr(fold(*left, *right)) : binary<Op>(a, b, leading...);
}

static bool isFloat(Expr a, Expr b) {
  return isa_and_present<FloatType>(a.type()) || isa_and_present<FloatType>(b.type());
}

static std::optional<int64_t> exactLog2(Expr value) {
  auto bits = static_cast<uint64_t>(value.constant().value_or(0));
  return llvm::isPowerOf2_64(bits) ? std::optional<int64_t>(llvm::Log2_64(bits)) : std::nullopt;
}

Value Expr::as(ImplicitLocOpBuilder &builder, Type type) const {
  if (!known)
    return op;
  if (isa<FloatType>(type))
    return arith::ConstantOp::create(builder,
                                     builder.getFloatAttr(type, static_cast<double>(*known)));
  return arith::ConstantOp::create(builder, builder.getIntegerAttr(type, *known));
}

Expr Expr::operator[](Expr index) const {
  return {*owner,
          kernel::LoadOp::create(*owner, elementType(), op, index.as(*owner, owner->getI32Type()))};
}

void Expr::store(Expr index, Expr element) const {
  Value stored = element.as(*owner, elementType());
  kernel::StoreOp::create(*owner, stored, op, index.as(*owner, owner->getI32Type()));
}

Expr operator+(Expr a, Expr b) {
  if (isFloat(a, b))
    return binary<arith::AddFOp>(a, b);
  if (b.constant() == 0)
    return a;
  if (a.constant() == 0)
    return b;
  if (isa_and_present<kernel::PointerType>(a.type()))
    return {a.builder(), kernel::OffsetOp::create(a.builder(), a.type(), a.value(),
                                                  b.as(a.builder(), a.builder().getI32Type()))};
  return foldOr<arith::AddIOp>(a, b, std::plus());
}

Expr operator-(Expr a, Expr b) {
  if (isFloat(a, b))
    return binary<arith::SubFOp>(a, b);
  return b.constant() == 0 ? a : foldOr<arith::SubIOp>(a, b, std::minus());
}

Expr operator*(Expr a, Expr b) {
  if (isFloat(a, b))
    return binary<arith::MulFOp>(a, b);
  if (a.constant() == 0 || b.constant() == 1)
    return a;
  if (b.constant() == 0 || a.constant() == 1)
    return b;
  return foldOr<arith::MulIOp>(a, b, std::multiplies());
}

Expr operator/(Expr a, Expr b) {
  if (isFloat(a, b))
    return binary<arith::DivFOp>(a, b);
  if (std::optional<int64_t> shift = exactLog2(b))
    return *shift == 0 ? a : a >> *shift;
  return foldOr<arith::DivSIOp>(a, b, std::divides());
}

Expr operator%(Expr a, Expr b) {
  if (std::optional<int64_t> shift = exactLog2(b))
    return *shift == 0 ? 0 : a & (b - 1);
  return foldOr<arith::RemSIOp>(a, b, std::modulus());
}

Expr operator&(Expr a, Expr b) { return foldOr<arith::AndIOp>(a, b, std::bit_and()); }
Expr operator|(Expr a, Expr b) { return foldOr<arith::OrIOp>(a, b, std::bit_or()); }
Expr operator^(Expr a, Expr b) { return foldOr<arith::XOrIOp>(a, b, std::bit_xor()); }

Expr operator>>(Expr a, Expr b) {
  return foldOr<arith::ShRSIOp>(a, b, [](int64_t bits, int64_t shift) { return bits >> shift; });
}

Expr operator<(Expr a, Expr b) {
  return foldOr<arith::CmpIOp>(a, b, std::less(), arith::CmpIPredicate::slt);
}

Expr operator>=(Expr a, Expr b) {
  return foldOr<arith::CmpIOp>(a, b, std::greater_equal(), arith::CmpIPredicate::sge);
}

Expr isZero(Expr a) {
  return foldOr<arith::CmpIOp>(a, 0, std::equal_to(), arith::CmpIPredicate::eq);
}

Expr isNonZero(Expr a) {
  return foldOr<arith::CmpIOp>(a, 0, std::not_equal_to(), arith::CmpIPredicate::ne);
}

Expr both(Expr a, Expr b) {
  if (a.constant())
    return a.constant() == 0 ? a : b;
  if (b.constant())
    return b.constant() == 0 ? b : a;
  return a & b;
}

Expr minimum(Expr a, Expr b) {
  return foldOr<arith::MinSIOp>(a, b, [](int64_t x, int64_t y) { return std::min(x, y); });
}

Expr maximum(Expr a, Expr b) {
  return foldOr<arith::MaxSIOp>(a, b, [](int64_t x, int64_t y) { return std::max(x, y); });
}

Expr select(Expr condition, Expr ifTrue, Expr ifFalse) {
  if (condition.constant())
    return condition.constant() == 0 ? ifFalse : ifTrue;
  return binary<arith::SelectOp>(ifTrue, ifFalse, condition.value());
}

Expr toInt64(Expr integer) {
  if (integer.constant() || integer.type().isInteger(64))
    return integer;
  ImplicitLocOpBuilder &builder = integer.builder();
  return {builder, arith::ExtSIOp::create(builder, builder.getI64Type(), integer.value())};
}

Expr toFloat(Expr number) {
  ImplicitLocOpBuilder &builder = number.builder();
  if (number.type().isF32())
    return number;
  if (number.type().isInteger())
    return {builder, arith::SIToFPOp::create(builder, builder.getF32Type(), number.value())};
  return {builder, arith::ExtFOp::create(builder, builder.getF32Type(), number.value())};
}

Expr narrowTo(Type type, Expr number) {
  if (type == number.type())
    return number;
  return {number.builder(), arith::TruncFOp::create(number.builder(), type, number.value())};
}

} // namespace gnn
