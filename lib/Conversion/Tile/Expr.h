#ifndef GNN_LIB_CONVERSION_TILE_EXPR_H
#define GNN_LIB_CONVERSION_TILE_EXPR_H

#include "dialects/Kernel/KernelOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace gnn {

using llvm::cast, llvm::dyn_cast, llvm::dyn_cast_if_present, llvm::isa;
using llvm::function_ref, llvm::SmallVector, llvm::StringRef, llvm::Twine;
using mlir::BlockArgument, mlir::Operation, mlir::Type, mlir::Value;

/// Adds ops to the kernel that this thread is building.
mlir::ImplicitLocOpBuilder &currentBuilder();

inline Type f32() { return currentBuilder().getF32Type(); }
inline Type bf16() { return currentBuilder().getBF16Type(); }
inline Type i32() { return currentBuilder().getI32Type(); }
inline Type i64() { return currentBuilder().getI64Type(); }

/// A value in the kernel being built. Its operators add ops, so formulas read as they will in CUDA.
/// Constants fold, so a schedule's degenerate cases leave no trace. Integers must not overflow.
class Expr {
public:
  Expr() = default;
  Expr(int64_t constant) : known(constant) {} // NOLINT(google-explicit-constructor)
  Expr(Value value) : op(value) {}            // NOLINT(google-explicit-constructor)

  bool isSet() const { return op || known; }
  std::optional<int64_t> constant() const { return known; }
  /// Null for a constant, which takes its type from where it is used.
  Type type() const { return op ? op.getType() : nullptr; }
  Type elementType() const { return llvm::cast<kernel::PointerType>(type()).getElementType(); }
  /// The value. A constant gets `type`.
  Value as(Type type) const;

  // Loads and stores through a pointer. A store rounds a float to the element type.
  Expr operator[](Expr index) const;
  Expr operator*() const { return (*this)[0]; }
  void store(Expr index, Expr element) const;
  void set(Expr element) const { store(0, element); }
  void add(Expr index, Expr addend) const { store(index, (*this)[index] + addend); }

  /// `+` also advances a pointer. A dividend must not be negative, so that a shift can divide it.
  friend Expr operator+(Expr a, Expr b);
  friend Expr operator-(Expr a, Expr b);
  friend Expr operator*(Expr a, Expr b);
  friend Expr operator/(Expr a, Expr b);
  friend Expr operator%(Expr a, Expr b);
  friend Expr operator&(Expr a, Expr b);
  friend Expr operator|(Expr a, Expr b);
  friend Expr operator^(Expr a, Expr b);
  friend Expr operator>>(Expr a, Expr b);
  // As in C, only `!=` holds for a NaN.
  friend Expr operator<(Expr a, Expr b);
  friend Expr operator>(Expr a, Expr b);
  friend Expr operator>=(Expr a, Expr b);
  friend Expr operator==(Expr a, Expr b);
  friend Expr operator!=(Expr a, Expr b);
  /// Both sides are evaluated.
  friend Expr operator&&(Expr a, Expr b);
  Expr operator!() const { return *this ^ 1; }
  Expr operator~() const { return *this ^ -1; }

private:
  Value op;
  std::optional<int64_t> known;
};

/// Adds an op, and returns its result if it has one. Constant operands are i32.
template <typename Op, typename... Arguments>
Expr emit(const Arguments &...arguments) {
  auto lower = []<typename T>(const T &argument) {
    if constexpr (std::is_base_of_v<Expr, T>)
      return argument.as(i32());
    else
      return argument;
  };
  Operation *op = Op::create(currentBuilder(), lower(arguments)...);
  return op->getNumResults() ? op->getResult(0) : Value();
}

// Constants that have their types already, as a variable's first value must.
Expr number(double value);
inline Expr integer(Expr value) { return value.as(i32()); }
inline Expr boolean(Expr value) { return value.as(currentBuilder().getI1Type()); }

// Of two floats, these pass over a NaN.
Expr minimum(Expr a, Expr b);
Expr maximum(Expr a, Expr b);
Expr select(Expr condition, Expr ifTrue, Expr ifFalse);
/// Either may be unset, and then stands for 1.
inline Expr times(Expr a, Expr b) { return !a.isSet() ? b : b.isSet() ? a * b : a; }
inline Expr hasBit(Expr word, Expr bit) { return (word >> bit & 1) != 0; }
/// The number of set bits below one.
inline Expr bitsBelow(Expr word, Expr bit) {
  return emit<mlir::math::CtPopOp>(word & Expr(0x7FFFFFFF) >> (31 - bit));
}
Expr toInt64(Expr integer);
/// Widens a half, or converts an integer.
Expr toFloat(Expr value);

/// `index < bound`, unless indices that come in whole runs of `stride` can't pass the bound.
inline Expr isWithin(Expr index, int64_t bound, int64_t stride) {
  return bound % stride == 0 ? Expr(1) : index < bound;
}

} // namespace gnn

#endif
