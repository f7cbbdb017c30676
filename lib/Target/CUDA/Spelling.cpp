#include "lib/Target/CUDA/Spelling.h"

#include "lib/Target/CUDA/Names.h"
#include "lib/Target/CUDA/Subset.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace gnn::cuda {

using enum Sign;

static bool isBool(Value value) { return value.getType().isInteger(1); }

static StringRef arithmeticOperator(Operation *op) {
  return llvm::StringSwitch<StringRef>(op->getName().getStringRef())
      .Case("arith.addi", "+")
      .Case("arith.addf", "+")
      .Case("arith.subi", "-")
      .Case("arith.subf", "-")
      .Case("arith.muli", "*")
      .Case("arith.mulf", "*")
      .Case("arith.divsi", "/")
      .Case("arith.divui", "/")
      .Case("arith.divf", "/")
      .Case("arith.remsi", "%")
      .Case("arith.remui", "%")
      .Case("arith.shli", "<<")
      .Case("arith.shrsi", ">>")
      .Case("arith.shrui", ">>")
      .Case("arith.andi", "&")
      .Case("arith.ori", "|")
      .Case("arith.xori", "^")
      .Default("");
}

static bool isBitwise(Operation *op) { return isa<arith::AndIOp, arith::OrIOp, arith::XOrIOp>(op); }

/// The sign of the C++ type in which the value is computed. Signed overflow is undefined in C++,
/// so an op that may wrap is unsigned, and a bitwise op follows its operands to save casts.
static Sign computedSign(Value value) {
  Operation *op = value.getDefiningOp();
  if (!op || arithmeticOperator(op).empty())
    return Signed;
  if (isBitwise(op))
    return computedSign(op->getOperand(0)) == Unsigned ? Unsigned : computedSign(op->getOperand(1));
  if (auto flags = dyn_cast<arith::ArithIntegerOverflowFlagsInterface>(op))
    return flags.hasNoSignedWrap() ? Signed : Unsigned;
  return isa<arith::DivUIOp, arith::RemUIOp, arith::ShRUIOp>(op) ? Unsigned : Signed;
}

static Expression spellArithmetic(Operation *op, Sign sign);

/// An integer as an `int` or a `long long` of the given sign. A signed `i1` is 0 or -1.
static Expression spellInteger(Value value, Sign sign, bool isMask = false) {
  if (isBool(value))
    return sign == Signed ? prefix("-", castTo("int", spell(value)))
                          : castTo("unsigned", spell(value));
  if (APInt constant; matchPattern(value, m_ConstantInt(&constant)))
    return integerLiteral(constant, sign, isMask);
  if (sign == Signed)
    return spell(value);
  return computedSign(value) == Unsigned
             ? spellArithmetic(value.getDefiningOp(), Unsigned)
             : castTo(typeName(value.getType(), Unsigned), spell(value));
}

/// An integer whose sign doesn't matter, in the form that needs no cast.
static Expression spellBits(Value value) { return spellInteger(value, computedSign(value)); }

static Expression spellArithmetic(Operation *op, Sign sign) {
  bool isShift = isa<arith::ShLIOp, arith::ShRSIOp, arith::ShRUIOp>(op);
  Value rhs = op->getOperand(1);
  return binary(spellInteger(op->getOperand(0), sign, isBitwise(op)), arithmeticOperator(op),
                isShift ? spellBits(rhs) : spellInteger(rhs, sign, isBitwise(op)));
}

/// Converts an integer of any width and the given sign to the result's type.
static Expression truncate(const Expression &integer, Sign sign, Value result) {
  if (isBool(result))
    return binary(binary(integer, "&", {"1"}), "!=", {"0"});
  return sign == Signed ? integer : castTo(typeName(result.getType()), integer);
}

static Expression spellOperator(Operation *op) {
  Value lhs = op->getOperand(0), rhs = op->getOperand(1), result = op->getResult(0);
  if (result.getType().isF32())
    return binary(spell(lhs), arithmeticOperator(op), spell(rhs));
  if (isBool(result) && isBitwise(op)) {
    if (isa<arith::XOrIOp>(op))
      return matchPattern(rhs, m_One()) ? spellNegation(lhs) : binary(spell(lhs), "!=", spell(rhs));
    return binary(spell(lhs), isa<arith::AndIOp>(op) ? "&&" : "||", spell(rhs));
  }
  Sign sign = computedSign(result);
  return truncate(spellArithmetic(op, sign), sign, result);
}

static Expression spellComparison(arith::CmpIPredicate predicate, Value lhs, Value rhs) {
  StringRef name = stringifyCmpIPredicate(predicate);
  StringRef token = llvm::StringSwitch<StringRef>(name.take_back(2))
                        .Case("eq", "==")
                        .Case("ne", "!=")
                        .Case("lt", "<")
                        .Case("le", "<=")
                        .Case("gt", ">")
                        .Default(">=");
  bool isEquality = name.size() == 2;
  if (isEquality && isBool(lhs))
    return binary(spell(lhs), token, spell(rhs));
  Sign sign = isEquality ? computedSign(lhs) : name.starts_with("u") ? Unsigned : Signed;
  return binary(spellInteger(lhs, sign), token, spellInteger(rhs, sign));
}

static Expression spellComparison(arith::CmpFOp op) {
  using enum arith::CmpFPredicate;
  Expression a = spell(op.getLhs()), b = spell(op.getRhs());
  // With a NaN, every C++ comparison but != is false.
  switch (op.getPredicate()) {
  case AlwaysFalse:
    return {"false"};
  case AlwaysTrue:
    return {"true"};
  case OEQ:
    return binary(a, "==", b);
  case OGT:
    return binary(a, ">", b);
  case OGE:
    return binary(a, ">=", b);
  case OLT:
    return binary(a, "<", b);
  case OLE:
    return binary(a, "<=", b);
  case ONE:
    return binary(binary(a, "<", b), "||", binary(a, ">", b));
  case ORD:
    return binary(binary(a, "==", a), "&&", binary(b, "==", b));
  case UEQ:
    return prefix("!", binary(binary(a, "<", b), "||", binary(a, ">", b)));
  case UGT:
    return prefix("!", binary(a, "<=", b));
  case UGE:
    return prefix("!", binary(a, "<", b));
  case ULT:
    return prefix("!", binary(a, ">=", b));
  case ULE:
    return prefix("!", binary(a, ">", b));
  case UNE:
    return binary(a, "!=", b);
  case UNO:
    return binary(binary(a, "!=", a), "||", binary(b, "!=", b));
  }
  llvm_unreachable("every predicate is handled");
}

static Expression spellConstant(arith::ConstantOp op) {
  if (auto number = dyn_cast<FloatAttr>(op.getValue()))
    return floatLiteral(number);
  APInt value = cast<IntegerAttr>(op.getValue()).getValue();
  return isBool(op) ? Expression{value.isZero() ? "false" : "true"} : integerLiteral(value, Signed);
}

static Expression spellBitCount(Operation *op) {
  Value operand = op->getOperand(0);
  bool countsOnes = isa<math::CtPopOp>(op);
  if (isBool(operand))
    return countsOnes ? spell(operand) : spellNegation(operand);
  bool wide = operand.getType().isInteger(64);
  if (countsOnes)
    return wide ? castTo("long long", call("__popcll", spellBits(operand)))
                : call("__popc", spellBits(operand));
  // __ffs gives 0 for 0, whose trailing zeros are all of its bits.
  Expression position = binary(call(wide ? "__ffsll" : "__ffs", spellBits(operand)), "-", {"1u"});
  return castTo(typeName(operand.getType()), call("min", {position, {wide ? "64u" : "32u"}}));
}

static Expression spellConversion(Operation *op) {
  Value operand = op->getOperand(0), result = op->getResult(0);
  std::string type = typeName(result.getType()).str();
  if (isa<arith::ExtFOp>(op))
    return call("gnn::widen", spell(operand));
  if (isa<arith::TruncFOp>(op))
    return call("gnn::narrow<" + type + ">", spell(operand));
  if (isa<arith::BitcastOp>(op))
    return call("gnn::bit_cast<" + type + ">",
                operand.getType().isInteger(32) ? spellBits(operand) : spell(operand));
  if (isa<arith::TruncIOp>(op))
    return truncate(spellBits(operand), Unsigned, result);
  if (isa<arith::ExtSIOp, arith::SIToFPOp>(op))
    return castTo(type, spellInteger(operand, Signed));
  return castTo(type, isBool(operand) ? spell(operand) : spellInteger(operand, Unsigned));
}

static SmallVector<Expression> spellOperands(Operation *op) {
  return llvm::to_vector(llvm::map_range(op->getOperands(), spell));
}

static bool isScalarLocal(Value pointer) {
  auto local = pointer.getDefiningOp<kernel::LocalOp>();
  return local && !local.getSize();
}

Expression spell(Value value) {
  Operation *op = value.getDefiningOp();
  if (!op || !isInlined(op)) {
    Expression name{nameOf(value).str()};
    return isScalarLocal(value) ? prefix("&", name) : name;
  }
  if (op->hasTrait<kernel::Primitive>())
    return spellCall(op);
  if (StringRef function = floatFunction(op); !function.empty())
    return call(function, spellOperands(op));
  if (!arithmeticOperator(op).empty())
    return spellOperator(op);

  return llvm::TypeSwitch<Operation *, Expression>(op)
      .Case([](arith::ConstantOp op) { return spellConstant(op); })
      .Case([](arith::NegFOp op) { return prefix("-", spell(op.getOperand())); })
      .Case([](arith::CmpFOp op) { return spellComparison(op); })
      .Case([](arith::CmpIOp op) {
        return spellComparison(op.getPredicate(), op.getLhs(), op.getRhs());
      })
      .Case([](arith::SelectOp op) {
        return conditional(spell(op.getCondition()), spell(op.getTrueValue()),
                           spell(op.getFalseValue()));
      })
      .Case<arith::MinSIOp, arith::MaxSIOp>([](auto op) {
        return truncate(
            call(isa<arith::MinSIOp>(*op) ? "min" : "max",
                 {spellInteger(op.getLhs(), Signed), spellInteger(op.getRhs(), Signed)}),
            Signed, op);
      })
      .Case<math::CtPopOp, math::CountTrailingZerosOp>(spellBitCount)
      .Case([](kernel::OffsetOp op) {
        return binary(spell(op.getPointer()), "+", spell(op.getIndex()));
      })
      .Case([](kernel::IsNullOp op) { return binary(spell(op.getPointer()), "==", {"nullptr"}); })
      .Case([](kernel::LoadOp op) { return spellElement(op.getPointer(), op.getIndex()); })
      .Default(spellConversion);
}

Expression spellNegation(Value condition) {
  if (auto op = condition.getDefiningOp<arith::CmpIOp>())
    return spellComparison(arith::invertPredicate(op.getPredicate()), op.getLhs(), op.getRhs());
  if (auto op = condition.getDefiningOp<kernel::IsNullOp>())
    return binary(spell(op.getPointer()), "!=", {"nullptr"});
  return prefix("!", spell(condition));
}

Expression spellElement(Value pointer, Value index) {
  if (matchPattern(index, m_Zero())) {
    if (isScalarLocal(pointer))
      return {nameOf(pointer).str()};
    if (auto offset = pointer.getDefiningOp<kernel::OffsetOp>())
      return spellElement(offset.getPointer(), offset.getIndex());
  }
  return subscript(spell(pointer), spell(index));
}

Expression spellCall(Operation *primitive) {
  SmallVector<std::string> arguments;
  for (Attribute argument : templateArguments(primitive))
    if (auto type = dyn_cast<TypeAttr>(argument))
      arguments.push_back(typeName(type.getValue()).str());
    else if (auto flag = dyn_cast<BoolAttr>(argument))
      arguments.emplace_back(flag.getValue() ? "true" : "false");
    else
      arguments.push_back(std::to_string(cast<IntegerAttr>(argument).getValue().getSExtValue()));

  std::string function = "gnn::" + primitive->getName().stripDialect().str();
  if (!arguments.empty())
    function += "<" + llvm::join(arguments, ", ") + ">";
  return call(function, spellOperands(primitive));
}

StringRef plainOperator(Operation *op) {
  StringRef token = arithmeticOperator(op);
  bool isPlain = !token.empty() && !isBool(op->getResult(0)) &&
                 (isBitwise(op) || computedSign(op->getResult(0)) == Signed);
  return isPlain ? token : "";
}

} // namespace gnn::cuda
