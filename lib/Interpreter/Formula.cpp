#include "lib/Interpreter/Formula.h"

#include "runtime/Support/Error.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <numeric>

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

/// SplitMix64's finalizer.
uint64_t mix(uint64_t bits) {
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
  return bits ^ bits >> 31;
}

const std::map<std::string_view, Formula::Function> &functions() {
  auto sigmoid = [](double x) { return 1 / (1 + std::exp(-x)); };
  static const std::map<std::string_view, Formula::Function> table = {
      {"arith.addf", rowwise([](double a, double b) { return a + b; })},
      {"arith.subf", rowwise([](double a, double b) { return a - b; })},
      {"arith.mulf", rowwise([](double a, double b) { return a * b; })},
      {"arith.divf", rowwise([](double a, double b) { return a / b; })},
      {"arith.negf", rowwise([](double a) { return -a; })},
      {"arith.maximumf", rowwise([](double a, double b) { return maximum(a, b); })},
      {"arith.minimumf", rowwise([](double a, double b) { return minimum(a, b); })},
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
      {"math.tan", rowwise([](double a) { return std::tan(a); })},
      {"math.asin", rowwise([](double a) { return std::asin(a); })},
      {"math.acos", rowwise([](double a) { return std::acos(a); })},
      {"math.atan", rowwise([](double a) { return std::atan(a); })},
      {"math.sinh", rowwise([](double a) { return std::sinh(a); })},
      {"math.cosh", rowwise([](double a) { return std::cosh(a); })},
      {"math.asinh", rowwise([](double a) { return std::asinh(a); })},
      {"math.acosh", rowwise([](double a) { return std::acosh(a); })},
      {"math.atanh", rowwise([](double a) { return std::atanh(a); })},
      {"math.atan2", rowwise([](double a, double b) { return std::atan2(a, b); })},
      {"math.powf", rowwise([](double a, double b) { return std::pow(a, b); })},
      {"math.floor", rowwise([](double a) { return std::floor(a); })},
      {"math.ceil", rowwise([](double a) { return std::ceil(a); })},
      {"math.fma", rowwise([](double a, double b, double c) { return std::fma(a, b, c); })},
      {"math.copysign", rowwise([](double a, double b) { return std::copysign(a, b); })},
      {"gnn.sigmoid", rowwise(sigmoid)},
      {"gnn.softplus",
       rowwise([](double a) { return maximum(a, 0) + std::log1p(std::exp(-std::abs(a))); })},
      {"gnn.detach", rowwise([](double a) { return a; })},
      {"gnn.round", rowwise([](double a) { return static_cast<float>(a); })},
      {"relu", rowwise([](double x) { return x < 0 ? 0 : x; })},
      {"leaky_relu", rowwise([](double x, double alpha) { return x < 0 ? alpha * x : x; })},
      {"elu", rowwise([](double x, double alpha) { return x < 0 ? alpha * std::expm1(x) : x; })},
      {"sigmoid", rowwise(sigmoid)},
      {"tanh", rowwise([](double x) { return std::tanh(x); })}};
  return table;
}

} // namespace

double maximum(double a, double b) {
  if (std::isunordered(a, b))
    return a + b;
  return a > b || (a == b && std::signbit(b)) ? a : b;
}

double minimum(double a, double b) { return -maximum(-a, -b); }

Formula::Formula() : isLoop(addRegister(1)), edgeNumber(addRegister(1)) {}

Formula::Register Formula::addRegister(size_t width) {
  rows.push_back(storage.emplace_back(width).data());
  return rows.size() - 1;
}

Formula::Register Formula::addInput(size_t width) {
  return inputs.emplace_back(addRegister(width));
}

Formula::Register Formula::addConstant(double value) {
  Register constant = addRegister(1);
  storage[constant].front() = value;
  return constant;
}

Formula::Register Formula::addCall(std::string_view name, std::span<const Register> operands) {
  auto found = functions().find(name);
  if (found == functions().end())
    runtime::reject("the interpreter can't compute ", name);
  return addElementwise(found->second, operands);
}

Formula::Register Formula::addComparison(Predicate predicate, std::span<const Register> operands) {
  return addElementwise(rowwise([predicate](double a, double b) {
                          if (std::isunordered(a, b))
                            return predicate.unordered;
                          if (a == b)
                            return predicate.equal;
                          return a < b ? predicate.less : predicate.greater;
                        }),
                        operands);
}

Formula::Register Formula::addHeadReduction(Register value, size_t heads, size_t features,
                                            bool isPeak) {
  auto sum = [=](const Operands &operands, std::span<double> sums) {
    for (size_t head = 0; head < sums.size(); ++head) {
      const double *first = operands[0] + head * features;
      sums[head] =
          isPeak ? std::accumulate(first, first + features, double{-INFINITY}, std::ranges::max)
                 : std::accumulate(first, first + features, 0.0);
    }
  };
  return addStep(sum, {broadcast(value, heads * features)}, heads);
}

Formula::Register Formula::addRandom(Register seed, uint64_t stream, size_t width) {
  auto draw = [stream](const Operands &operands, std::span<double> numbers) {
    uint64_t key = mix(stream << 32 | std::bit_cast<uint32_t>(static_cast<float>(*operands[0])));
    auto edge = static_cast<uint64_t>(*operands[1]);
    for (uint64_t n = 0; n < numbers.size(); ++n)
      numbers[n] =
          static_cast<double>(mix(key + 0x9E3779B97F4A7C15 * (n << 32 | edge)) >> 40) * 0x1p-24;
  };
  return addStep(draw, {seed, edgeNumber}, width);
}

Formula::Register Formula::addStep(Function function, std::array<Register, 3> operands,
                                   size_t width) {
  return steps.emplace_back(Step{std::move(function), operands, addRegister(width)}).result;
}

Formula::Register Formula::addElementwise(Function function, std::span<const Register> operands) {
  size_t width = 1;
  for (Register operand : operands)
    width = std::max(width, widthOf(operand));
  std::array<Register, 3> widened{};
  std::ranges::transform(operands, widened.begin(),
                         [&](Register operand) { return broadcast(operand, width); });
  return addStep(std::move(function), widened, width);
}

Formula::Register Formula::broadcast(Register value, size_t width) {
  size_t runs = widthOf(value);
  if (runs == width)
    return value;
  if (width % runs != 0)
    runtime::reject("a value of width ", runs, " can't be broadcast to ", width);
  auto repeat = [runs, length = width / runs](const Operands &operands, std::span<double> row) {
    for (size_t run = 0; run < runs; ++run)
      std::ranges::fill(row.subspan(run * length, length), operands[0][run]);
  };
  return addStep(repeat, {value}, width);
}

void Formula::bindEdge(uint32_t number, bool loops) {
  storage[edgeNumber].front() = number;
  storage[isLoop].front() = loops ? 1 : 0;
}

void Formula::evaluate() {
  for (const Step &step : steps) {
    auto [a, b, c] = step.operands;
    step.function({rows[a], rows[b], rows[c]}, storage[step.result]);
  }
}

} // namespace gnn::reference
