#ifndef GNN_LIB_INTERPRETER_FORMULA_H
#define GNN_LIB_INTERPRETER_FORMULA_H

#include <array>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

namespace gnn::reference {

/// An elementwise formula as a program whose every step computes a whole row, in float64.
/// A register holds a row, or one value that stands for all of it. Booleans are 0 and 1.
class Formula {
public:
  using Register = size_t;
  using Operands = std::array<const double *, 3>;
  using Function = std::function<void(const Operands &operands, std::span<double> result)>;

  /// The outcomes of comparing two numbers that a predicate holds for.
  struct Predicate {
    bool less, equal, greater, unordered;
  };

  /// `width` is that of the result.
  explicit Formula(size_t width) : resultWidth(width) {}
  Formula(Formula &&) = default;

  /// Adds the next input, whose width is 1 or the result's. Inputs come before all else.
  Register addInput(size_t width);
  Register addConstant(double value);
  /// `name` is an arith or math op, or an activation, whose second operand is its alpha.
  Register addCall(std::string_view name, std::span<const Register> operands);
  Register addComparison(Predicate predicate, std::span<const Register> operands);
  void setResult(Register value) { result = widen(value); }

  size_t width() const { return resultWidth; }
  /// `row` must stay valid while the formula is evaluated.
  void bindInput(size_t input, const double *row) { rows[input] = row; }
  /// The result is valid until the next call.
  std::span<const double> evaluate();

private:
  struct Step {
    Function function;
    std::array<Register, 3> operands;
    Register result;
  };

  Register addRegister(size_t width);
  Register addStep(Function function, std::span<const Register> operands);
  Register widen(Register value);

  size_t resultWidth;
  std::vector<std::vector<double>> storage;
  /// Where each register's values are: in `storage`, unless it is an input.
  std::vector<const double *> rows;
  std::vector<Step> steps;
  Register result = 0;
};

} // namespace gnn::reference

#endif
