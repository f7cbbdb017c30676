#ifndef GNN_LIB_CONVERSION_EXPR_H
#define GNN_LIB_CONVERSION_EXPR_H

#include "dialects/Kernel/KernelOps.h"

namespace gnn {

/// A value in the kernel being built, whose operators add ops at the builder's insertion point.
/// Constants fold, so a schedule's degenerate cases leave no trace. Integers must not overflow.
class Expr {
public:
  Expr() = default;
  // NOLINTNEXTLINE(google-explicit-constructor): so that formulas read as they will in CUDA.
  Expr(int64_t constant) : known(constant) {}
  Expr(mlir::ImplicitLocOpBuilder &builder, mlir::Value value) : owner(&builder), op(value) {}

  bool isSet() const { return op || known; }
  std::optional<int64_t> constant() const { return known; }
  /// Null for a constant, which takes its type from where it is used.
  mlir::Type type() const { return op ? op.getType() : nullptr; }
  mlir::Type elementType() const {
    return llvm::cast<kernel::PointerType>(type()).getElementType();
  }
  mlir::Value value() const { return op; }
  /// The value, with a constant given `type`.
  mlir::Value as(mlir::ImplicitLocOpBuilder &builder, mlir::Type type) const;
  mlir::ImplicitLocOpBuilder &builder() const { return *owner; }

  /// Loads through a pointer.
  Expr operator[](Expr index) const;
  void store(Expr index, Expr element) const;
  void add(Expr index, Expr addend) const { store(index, (*this)[index] + addend); }

  /// Also advances a pointer.
  friend Expr operator+(Expr a, Expr b);

private:
  mlir::ImplicitLocOpBuilder *owner = nullptr;
  mlir::Value op;
  std::optional<int64_t> known;
};

Expr operator-(Expr a, Expr b);
Expr operator*(Expr a, Expr b);
/// An integer dividend must not be negative: NVRTC can't tell, so powers of two become shifts.
Expr operator/(Expr a, Expr b);
Expr operator%(Expr a, Expr b);
Expr operator&(Expr a, Expr b);
Expr operator|(Expr a, Expr b);
Expr operator^(Expr a, Expr b);
Expr operator>>(Expr a, Expr b);
Expr operator<(Expr a, Expr b);
Expr operator>=(Expr a, Expr b);
Expr isZero(Expr a);
Expr isNonZero(Expr a);
/// Both sides are evaluated.
Expr both(Expr a, Expr b);
Expr minimum(Expr a, Expr b);
Expr maximum(Expr a, Expr b);
Expr select(Expr condition, Expr ifTrue, Expr ifFalse);

Expr toInt64(Expr integer);
/// Widens a half, or converts an integer.
Expr toFloat(Expr number);
Expr narrowTo(mlir::Type type, Expr number);

} // namespace gnn

#endif
