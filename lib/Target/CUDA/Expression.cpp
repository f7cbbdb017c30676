#include "lib/Target/CUDA/Expression.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"

#include <array>
#include <charconv>

using namespace mlir;

namespace gnn::cuda {

using enum Precedence;

static std::string parenthesizeIf(bool needed, const Expression &expression) {
  return needed ? "(" + expression.text + ")" : expression.text;
}

std::optional<Precedence> operatorPrecedence(StringRef token) {
  return llvm::StringSwitch<std::optional<Precedence>>(token)
      .Case("?", Conditional)
      .Case(":", Conditional)
      .Case("||", LogicalOr)
      .Case("&&", LogicalAnd)
      .Case("|", BitwiseOr)
      .Case("^", BitwiseXor)
      .Case("&", BitwiseAnd)
      .Case("==", Comparison)
      .Case("!=", Comparison)
      .Case("<", Comparison)
      .Case("<=", Comparison)
      .Case(">", Comparison)
      .Case(">=", Comparison)
      .Case("<<", Shift)
      .Case(">>", Shift)
      .Case("+", Additive)
      .Case("-", Additive)
      .Case("*", Multiplicative)
      .Case("/", Multiplicative)
      .Case("%", Multiplicative)
      .Default(std::nullopt);
}

/// The loosest operand that stands bare beside an operator. It is stricter than C++ wherever
/// readers misjudge the grouping, or compilers warn that they might.
static Precedence loosestOperand(Precedence outer) {
  switch (outer) {
  case LogicalOr:
  case LogicalAnd:
    return Comparison;
  case Comparison:
    return Additive;
  case Additive:
    return Multiplicative;
  default:
    return Prefix;
  }
}

Expression binary(const Expression &lhs, StringRef token, const Expression &rhs) {
  Precedence outer = operatorPrecedence(token).value_or(Conditional);
  Precedence loosest = loosestOperand(outer);
  bool continuesChain = lhs.precedence == outer && outer != Comparison && outer != Shift;
  bool comparesNegation = outer == Comparison && lhs.text.starts_with('!');
  return {parenthesizeIf((lhs.precedence < loosest && !continuesChain) || comparesNegation, lhs) +
              " " + token.str() + " " + parenthesizeIf(rhs.precedence < loosest, rhs),
          outer};
}

Expression prefix(StringRef token, const Expression &operand) {
  bool wouldDecrement = token == "-" && operand.text.starts_with('-');
  return {token.str() + parenthesizeIf(operand.precedence < Prefix || wouldDecrement, operand),
          Prefix};
}

Expression castTo(StringRef type, const Expression &operand) {
  return prefix("(" + type.str() + ")", operand);
}

Expression conditional(const Expression &condition, const Expression &then,
                       const Expression &otherwise) {
  return {parenthesizeIf(condition.precedence == Conditional, condition) + " ? " +
              parenthesizeIf(then.precedence == Conditional, then) + " : " + otherwise.text,
          Conditional};
}

Expression subscript(const Expression &array, const Expression &index) {
  return {parenthesizeIf(array.precedence < Postfix, array) + "[" + index.text + "]"};
}

Expression call(StringRef function, ArrayRef<Expression> arguments) {
  auto texts = llvm::map_range(arguments, [](const Expression &each) { return each.text; });
  return {function.str() + "(" + llvm::join(llvm::to_vector(texts), ", ") + ")"};
}

StringRef typeName(Type type, Sign sign) {
  if (isa<FloatType>(type))
    return type.isF32() ? "float" : type.isF16() ? "gnn::f16" : "gnn::bf16";
  if (sign == Sign::Unsigned)
    return type.isInteger(64) ? "unsigned long long" : "unsigned";
  return type.isInteger(64) ? "long long" : type.isInteger(32) ? "int" : "bool";
}

static std::string hexadecimal(const APInt &bits) {
  return "0x" + llvm::utohexstr(bits.getZExtValue(), /*LowerCase=*/true);
}

Expression integerLiteral(const APInt &value, Sign sign, bool isMask) {
  bool wide = value.getBitWidth() == 64;
  std::string suffix = sign == Sign::Signed ? (wide ? "LL" : "") : (wide ? "ULL" : "u");
  if (sign == Sign::Signed && value.isNegative()) {
    // The most negative number's magnitude has no literal of its type.
    if (value.isMinSignedValue())
      return binary(integerLiteral(value + 1, sign), "-", {"1"});
    return prefix("-", integerLiteral(-value, sign));
  }
  bool isHexadecimal = value.isNegative() || (isMask && value.ugt(255));
  return {(isHexadecimal ? hexadecimal(value) : std::to_string(value.getZExtValue())) + suffix};
}

Expression floatLiteral(FloatAttr value) {
  APFloat number = value.getValue();
  std::string bits = hexadecimal(number.bitcastToAPInt());
  if (!value.getType().isF32())
    return {typeName(value.getType()).str() + "{" + bits + "}"};
  // NVRTC defines neither INFINITY nor NAN.
  if (!number.isFinite()) {
    std::string meaning = number.isNaN() ? "NaN" : number.isNegative() ? "-inf" : "inf";
    return call("gnn::bit_cast<float>", {{"/*" + meaning + "*/" + bits + "u"}});
  }
  std::array<char, 32> digits{};
  char *end =
      std::to_chars(digits.data(), digits.data() + digits.size(), number.convertToFloat()).ptr;
  std::string text(digits.data(), end);
  text += text.find_first_of(".e") == std::string::npos ? ".0f" : "f";
  return {text, number.isNegative() ? Prefix : Postfix};
}

} // namespace gnn::cuda
