#ifndef GNN_LIB_TARGET_CUDA_EXPRESSION_H
#define GNN_LIB_TARGET_CUDA_EXPRESSION_H

#include "mlir/IR/BuiltinAttributes.h"

#include <string>

namespace gnn::cuda {

/// How tightly an expression's outermost operator binds, loosest first.
enum class Precedence {
  Conditional,
  LogicalOr,
  LogicalAnd,
  BitwiseOr,
  BitwiseXor,
  BitwiseAnd,
  Comparison,
  Shift,
  Additive,
  Multiplicative,
  Prefix,
  Postfix
};

/// C++ text that knows when it needs parentheses.
struct Expression {
  std::string text;
  Precedence precedence = Precedence::Postfix;
};

/// The precedence of a binary operator or of `?` or `:`, if the token is one.
std::optional<Precedence> operatorPrecedence(llvm::StringRef token);

Expression binary(const Expression &lhs, llvm::StringRef token, const Expression &rhs);
Expression prefix(llvm::StringRef token, const Expression &operand);
Expression castTo(llvm::StringRef type, const Expression &operand);
Expression conditional(const Expression &condition, const Expression &then,
                       const Expression &otherwise);
Expression subscript(const Expression &array, const Expression &index);
Expression call(llvm::StringRef function, llvm::ArrayRef<Expression> arguments);

enum class Sign { Signed, Unsigned };

/// The C++ name of a scalar type. An unsigned `i1` is `unsigned`.
llvm::StringRef typeName(mlir::Type type, Sign sign = Sign::Signed);

/// A mask is written in hexadecimal, unless it is small.
Expression integerLiteral(const llvm::APInt &value, Sign sign, bool isMask = false);

/// Has exactly the value's bits.
Expression floatLiteral(mlir::FloatAttr value);

} // namespace gnn::cuda

#endif
