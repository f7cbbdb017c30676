#ifndef GNN_LIB_INTERPRETER_FORMULA_H
#define GNN_LIB_INTERPRETER_FORMULA_H

#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

namespace gnn::reference {

/// IEEE 754's maximum and minimum: a NaN wins, and +0 is above -0.
double maximum(double a, double b);
double minimum(double a, double b);

/// A formula as a program whose every step computes a whole row, in float64. Each element of a
/// narrow row stands for an equal run of a wider one. Booleans are 0 and 1.
class Formula {
public:
  using Register = size_t;
  using Operands = std::array<const double *, 3>;
  using Function = std::function<void(const Operands &operands, std::span<double> result)>;

  /// The outcomes of comparing two numbers that a predicate holds for.
  struct Predicate {
    bool less, equal, greater, unordered;
  };

  Formula();
  Formula(Formula &&) = default;

  Register addInput(size_t width);
  Register addConstant(double value);
  /// `name` is an elementwise op, or an activation, whose second operand is its alpha.
  Register addCall(std::string_view name, std::span<const Register> operands);
  Register addComparison(Predicate predicate, std::span<const Register> operands);
  Register addHeadReduction(Register value, size_t heads, size_t features, bool isPeak);
  Register addRandom(Register seed, uint64_t stream, size_t width);
  Register getIsLoop() const { return isLoop; }
  void addResult(Register value, size_t width) { results.push_back(broadcast(value, width)); }
  size_t widthOf(Register value) const { return storage[value].size(); }

  /// `row` must stay valid while the formula is evaluated and its results are read.
  void bindInput(size_t input, const double *row) { rows[inputs[input]] = row; }
  /// `number` is what gnn.random knows the edge by.
  void bindEdge(uint32_t number, bool loops);
  void evaluate();
  std::span<const double> result(size_t index = 0) const {
    return {rows[results[index]], widthOf(results[index])};
  }

private:
  struct Step {
    Function function;
    std::array<Register, 3> operands;
    Register result;
  };

  Register addRegister(size_t width);
  Register addStep(Function function, std::array<Register, 3> operands, size_t width);
  Register addElementwise(Function function, std::span<const Register> operands);
  Register broadcast(Register value, size_t width);

  std::vector<std::vector<double>> storage;
  /// Where each register's values are: in `storage`, unless it is an input.
  std::vector<const double *> rows;
  std::vector<Step> steps;
  std::vector<Register> inputs;
  std::vector<Register> results;
  Register isLoop;
  Register edgeNumber;
};

} // namespace gnn::reference

#endif
