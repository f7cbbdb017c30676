#include "lib/Interpreter/CompileFormula.h"

#include "dialects/GNN/Formula.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace gnn::reference {
namespace {

Formula::Predicate toPredicate(arith::CmpFPredicate predicate) {
  auto holdsAgainstZero = [&](const APFloat &value) {
    return arith::applyCmpPredicate(predicate, value, APFloat(0.0));
  };
  return {.less = holdsAgainstZero(APFloat(-1.0)),
          .equal = holdsAgainstZero(APFloat(0.0)),
          .greater = holdsAgainstZero(APFloat(1.0)),
          .unordered = holdsAgainstZero(APFloat::getNaN(APFloat::IEEEdouble()))};
}

double valueOf(arith::ConstantOp constant) {
  if (auto number = dyn_cast<FloatAttr>(constant.getValue()))
    return number.getValueAsDouble();
  return cast<BoolAttr>(constant.getValue()).getValue() ? 1 : 0;
}

Formula::Register addOp(Formula &formula, Operation *op,
                        std::span<const Formula::Register> operands) {
  return TypeSwitch<Operation *, Formula::Register>(op)
      .Case([&](arith::ConstantOp constant) { return formula.addConstant(valueOf(constant)); })
      .Case([&](arith::CmpFOp comparison) {
        return formula.addComparison(toPredicate(comparison.getPredicate()), operands);
      })
      .Case([&](HeadOp head) {
        return formula.addHeadReduction(operands[0], head.getHeads(), head.getFeatures(),
                                        isa<HeadPeakOp>(op));
      })
      .Case([&](RandomOp random) {
        return formula.addRandom(operands[0], random.getStream(), random.getWidth());
      })
      .Case([&](IsLoopOp) { return formula.getIsLoop(); })
      .Default(
          [&](Operation *) { return formula.addCall(op->getName().getStringRef(), operands); });
}

} // namespace

Formula compileFormula(Operation *op, ValueRange inputs, bool roundsSteps) {
  Block &block = op->getRegion(0).front();
  Formula formula;
  DenseMap<Value, Formula::Register> registers;
  for (auto [argument, input] : llvm::zip_equal(block.getArguments(), inputs))
    registers[argument] = formula.addInput(widthOf(input));
  for (Operation &step : block.without_terminator()) {
    auto operands = llvm::map_to_vector(step.getOperands(),
                                        [&](Value operand) { return registers.at(operand); });
    Formula::Register result = addOp(formula, &step, operands);
    registers[step.getResult(0)] =
        roundsSteps ? formula.addCall("gnn.round", {&result, 1}) : result;
  }
  for (auto [value, result] :
       llvm::zip(block.getTerminator()->getOperands(), getYieldedResults(op)))
    formula.addResult(registers.at(value), widthOf(result));
  return formula;
}

} // namespace gnn::reference
