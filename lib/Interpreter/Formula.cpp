#include "lib/Interpreter/Formula.h"

#include "runtime/Support/Error.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace gnn::reference {
namespace {

/// Lifts a function of one, two or three numbers to rows.
template <typename Scalar>
Formula::Function rowwise(Scalar scalar) {
  return [scalar](const Formula::Operands &operands, std::span<double> result) {
    auto [a, b, c] = operands;
    for (size_t i = 0; i < result.size(); ++i) {
      if constexpr (std::is_invocable_v<Scalar, double>)
        result[i] = scalar(a[i]);
      else if constexpr (std::is_invocable_v<Scalar, double, double>)
        result[i] = scalar(a[i], b[i]);
      else
        result[i] = scalar(a[i], b[i], c[i]);
    }
  };
}

/// IEEE 754's maximum: a NaN wins, and +0 is above -0.
double maximum(double a, double b) {
  if (std::isunordered(a, b))
    return a + b;
  return a > b || (a == b && std::signbit(b)) ? a : b;
}

const std::map<std::string_view, Formula::Function> &functions() {
  static const std::map<std::string_view, Formula::Function> table = {
      {"arith.addf", rowwise([](double a, double b) { return a + b; })},
      {"arith.subf", rowwise([](double a, double b) { return a - b; })},
      {"arith.mulf", rowwise([](double a, double b) { return a * b; })},
      {"arith.divf", rowwise([](double a, double b) { return a / b; })},
      {"arith.negf", rowwise([](double a) { return -a; })},
      {"arith.maximumf", rowwise([](double a, double b) { return maximum(a, b); })},
      {"arith.minimumf", rowwise([](double a, double b) { return -maximum(-a, -b); })},
      {"arith.maxnumf", rowwise([](double a, double b) { return std::fmax(a, b); })},
      {"arith.minnumf", rowwise([](double a, double b) { return std::fmin(a, b); })},
      {"arith.select", rowwise([](double test, double a, double b) { return test != 0 ? a : b; })},
      {"arith.andi", rowwise([](double a, double b) { return a != 0 && b != 0; })},
      {"arith.ori", rowwise([](double a, double b) { return a != 0 || b != 0; })},
      {"arith.xori", rowwise([](double a, double b) { return a != b; })},
      {"math.absf", rowwise([](double a) { return std::abs(a); })},
      {"math.exp", rowwise([](double a) { return std::exp(a); })},
      {"math.exp2", rowwise([](double a) { return std::exp2(a); })},
      {"math.expm1", rowwise([](double a) { return std::expm1(a); })},
      {"math.log", rowwise([](double a) { return std::log(a); })},
      {"math.log2", rowwise([](double a) { return std::log2(a); })},
      {"math.log1p", rowwise([](double a) { return std::log1p(a); })},
      {"math.sqrt", rowwise([](double a) { return std::sqrt(a); })},
      {"math.rsqrt", rowwise([](double a) { return 1 / std::sqrt(a); })},
      {"math.tanh", rowwise([](double a) { return std::tanh(a); })},
      {"math.erf", rowwise([](double a) { return std::erf(a); })},
      {"math.sin", rowwise([](double a) { return std::sin(a); })},
      {"math.cos", rowwise([](double a) { return std::cos(a); })},
      {"math.powf", rowwise([](double a, double b) { return std::pow(a, b); })},
      {"math.floor", rowwise([](double a) { return std::floor(a); })},
      {"math.ceil", rowwise([](double a) { return std::ceil(a); })},
      {"math.fma", rowwise([](double a, double b, double c) { return std::fma(a, b, c); })},
      {"math.copysign", rowwise([](double a, double b) { return std::copysign(a, b); })},
      {"relu", rowwise([](double x) { return x < 0 ? 0 : x; })},
      {"leaky_relu", rowwise([](double x, double alpha) { return x < 0 ? alpha * x : x; })},
      {"elu", rowwise([](double x, double alpha) { return x < 0 ? alpha * std::expm1(x) : x; })},
      {"sigmoid", rowwise([](double x) { return 1 / (1 + std::exp(-x)); })},
      {"tanh", rowwise([](double x) { return std::tanh(x); })}};
  return table;
}

} // namespace

Formula::Register Formula::addRegister(size_t width) {
  rows.push_back(storage.emplace_back(width).data());
  return rows.size() - 1;
}

Formula::Register Formula::addInput(size_t width) { return addRegister(width); }

Formula::Register Formula::addConstant(double value) {
  Register constant = addRegister(1);
  storage[constant].front() = value;
  return constant;
}

Formula::Register Formula::addCall(std::string_view name, std::span<const Register> operands) {
  auto found = functions().find(name);
  if (found == functions().end())
    runtime::reject("the interpreter can't compute ", name);
  return addStep(found->second, operands);
}

Formula::Register Formula::addComparison(Predicate predicate, std::span<const Register> operands) {
  return addStep(rowwise([predicate](double a, double b) {
                   if (std::isunordered(a, b))
                     return predicate.unordered;
                   if (a == b)
                     return predicate.equal;
                   return a < b ? predicate.less : predicate.greater;
                 }),
                 operands);
}

Formula::Register Formula::addStep(Function function, std::span<const Register> operands) {
  bool isRow =
      std::ranges::any_of(operands, [&](Register value) { return storage[value].size() > 1; });
  Step step{std::move(function), {}, addRegister(isRow ? resultWidth : 1)};
  std::ranges::transform(operands, step.operands.begin(),
                         [&](Register value) { return isRow ? widen(value) : value; });
  return steps.emplace_back(std::move(step)).result;
}

Formula::Register Formula::widen(Register value) {
  if (storage[value].size() == resultWidth)
    return value;
  auto repeat = [](const Operands &operands, std::span<double> row) {
    std::ranges::fill(row, *operands.front());
  };
  steps.push_back({repeat, {value}, addRegister(resultWidth)});
  return steps.back().result;
}

std::span<const double> Formula::evaluate() {
  for (const Step &step : steps) {
    auto [a, b, c] = step.operands;
    step.function({rows[a], rows[b], rows[c]}, storage[step.result]);
  }
  return {rows[result], resultWidth};
}

} // namespace gnn::reference
