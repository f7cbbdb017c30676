#include "lib/Target/CUDA/Subset.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;

namespace gnn::cuda {

static bool isInteger(Type type) {
  return type.isSignlessInteger(1) || type.isSignlessInteger(32) || type.isSignlessInteger(64);
}

static bool isHalf(Type type) { return type.isF16() || type.isBF16(); }
static bool isScalar(Type type) { return isInteger(type) || isHalf(type) || type.isF32(); }

static bool isFloatArithmetic(Operation *op) {
  return !floatFunction(op).empty() || isa<arith::AddFOp, arith::SubFOp, arith::MulFOp,
                                           arith::DivFOp, arith::NegFOp, arith::CmpFOp>(op);
}

static bool isSupported(Operation *op) {
  return isa_and_present<kernel::KernelDialect>(op->getDialect()) || isFloatArithmetic(op) ||
         isa<scf::ForOp, scf::IfOp, scf::WhileOp, scf::ConditionOp, scf::YieldOp, arith::ConstantOp,
             arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::DivSIOp, arith::DivUIOp,
             arith::RemSIOp, arith::RemUIOp, arith::ShLIOp, arith::ShRSIOp, arith::ShRUIOp,
             arith::AndIOp, arith::OrIOp, arith::XOrIOp, arith::MinSIOp, arith::MaxSIOp,
             arith::CmpIOp, arith::SelectOp, arith::ExtSIOp, arith::ExtUIOp, arith::TruncIOp,
             arith::SIToFPOp, arith::UIToFPOp, arith::BitcastOp, arith::ExtFOp, arith::TruncFOp,
             math::CtPopOp, math::CountTrailingZerosOp>(op);
}

static LogicalResult verifyTypes(Operation *op) {
  bool carries = op->getNumRegions() != 0;
  for (Type type : llvm::concat<Type>(llvm::to_vector(op->getOperandTypes()),
                                      llvm::to_vector(op->getResultTypes()))) {
    if (!isa<kernel::PointerType>(type) && !isScalar(type))
      return op->emitOpError()
             << "uses " << type
             << ", but a kernel has only i1, i32, i64, f16, bf16, f32 and pointers";
    if (carries && !isScalar(type))
      return op->emitOpError() << "carries " << type
                               << ", but a variable holds only a number: carry an index instead";
  }

  Type computed;
  if (isFloatArithmetic(op) || isa<arith::TruncFOp>(op))
    computed = op->getOperand(0).getType();
  else if (isa<arith::SIToFPOp, arith::UIToFPOp>(op))
    computed = op->getResult(0).getType();
  if (computed && !computed.isF32())
    return op->emitOpError()
           << "computes in " << computed
           << ", but a kernel computes only in f32: use arith.extf and arith.truncf";
  return success();
}

static LogicalResult verifyPrimitive(Operation *op) {
  if (op->getNumResults() > 1)
    return op->emitOpError() << "has " << op->getNumResults() << " results, but a call has one";
  for (Attribute argument : templateArguments(op)) {
    auto type = dyn_cast<TypeAttr>(argument);
    if (type ? !isScalar(type.getValue()) : !isa<IntegerAttr>(argument))
      return op->emitOpError() << "has " << argument
                               << ", but a template argument is an integer or a scalar type";
  }
  return success();
}

static LogicalResult verifyOp(Operation *op) {
  if (!isSupported(op) || isa<kernel::FuncOp>(op))
    return op->emitOpError("is not supported in a kernel");
  if (failed(verifyTypes(op)))
    return failure();
  if (auto loop = dyn_cast<scf::ForOp>(op);
      loop && (loop->hasAttr("unsignedCmp") || loop.getStep().getType().isInteger(1)))
    return op->emitOpError("must count with a signed i32 or i64 in a kernel");
  if (auto narrowing = dyn_cast<arith::TruncFOp>(op)) {
    std::optional<arith::RoundingMode> mode = narrowing.getRoundingmode();
    if (mode && *mode != arith::RoundingMode::to_nearest_even)
      return op->emitOpError() << "rounds " << stringifyRoundingMode(*mode)
                               << ", but a kernel rounds only to_nearest_even";
  }
  return op->hasTrait<kernel::Primitive>() ? verifyPrimitive(op) : success();
}

LogicalResult verifySubset(kernel::FuncOp kernel) {
  WalkResult result = kernel.getBody()->walk<WalkOrder::PreOrder>(
      [](Operation *op) { return WalkResult(verifyOp(op)); });
  return failure(result.wasInterrupted());
}

StringRef floatFunction(Operation *op) {
  return llvm::StringSwitch<StringRef>(op->getName().getStringRef())
      .Case("arith.maximumf", "gnn::maximum")
      .Case("arith.minimumf", "gnn::minimum")
      .Case("arith.maxnumf", "fmaxf")
      .Case("arith.minnumf", "fminf")
      .Case("math.absf", "fabsf")
      .Case("math.acos", "acosf")
      .Case("math.acosh", "acoshf")
      .Case("math.asin", "asinf")
      .Case("math.asinh", "asinhf")
      .Case("math.atan", "atanf")
      .Case("math.atan2", "atan2f")
      .Case("math.atanh", "atanhf")
      .Case("math.ceil", "ceilf")
      .Case("math.copysign", "copysignf")
      .Case("math.cos", "cosf")
      .Case("math.cosh", "coshf")
      .Case("math.erf", "erff")
      .Case("math.exp", "expf")
      .Case("math.exp2", "exp2f")
      .Case("math.expm1", "expm1f")
      .Case("math.floor", "floorf")
      .Case("math.fma", "fmaf")
      .Case("math.isfinite", "isfinite")
      .Case("math.log", "logf")
      .Case("math.log1p", "log1pf")
      .Case("math.log2", "log2f")
      .Case("math.powf", "powf")
      .Case("math.rsqrt", "rsqrtf")
      .Case("math.sin", "sinf")
      .Case("math.sinh", "sinhf")
      .Case("math.sqrt", "sqrtf")
      .Case("math.tan", "tanf")
      .Case("math.tanh", "tanhf")
      .Default("");
}

SmallVector<Attribute> templateArguments(Operation *primitive) {
  SmallVector<Attribute> arguments;
  if (auto properties = dyn_cast_if_present<DictionaryAttr>(primitive->getPropertiesAsAttribute()))
    for (NamedAttribute property : properties)
      arguments.push_back(property.getValue());
  return arguments;
}

bool isInlined(Operation *op) {
  if (op->getNumResults() != 1 || op->getNumRegions() != 0 ||
      isa<kernel::LetOp, kernel::LocalOp, kernel::SharedOp>(op))
    return false;
  return !op->use_empty() || !op->hasTrait<kernel::Primitive>();
}

bool repeatsOperands(Operation *op) {
  using enum arith::CmpFPredicate;
  auto comparison = dyn_cast<arith::CmpFOp>(op);
  return comparison && llvm::is_contained({ONE, UEQ, ORD, UNO}, comparison.getPredicate());
}

} // namespace gnn::cuda
