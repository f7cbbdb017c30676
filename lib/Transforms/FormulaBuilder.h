#ifndef GNN_LIB_TRANSFORMS_FORMULABUILDER_H
#define GNN_LIB_TRANSFORMS_FORMULABUILDER_H

#include "dialects/GNN/Formula.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/SetVector.h"

#include <unordered_map>

namespace gnn {

class FormulaBuilder;

/// A tensor that a formula reads. In a map, every tensor with rows is a `Destination`.
struct FormulaInput {
  mlir::Value tensor;
  Endpoint endpoint;
};

/// A value in a `FormulaBuilder`, or null.
struct Term {
  explicit operator bool() const { return static_cast<bool>(value); }
  bool operator==(const Term &other) const { return value == other.value; }

  /// Null for an element of an input.
  mlir::Operation *op() const { return value.getDefiningOp(); }
  Term operand(unsigned index) const { return {owner, op()->getOperand(index)}; }
  std::optional<FormulaInput> input() const;
  std::optional<float> constant() const;
  int64_t width() const;

  FormulaBuilder *owner = nullptr;
  mlir::Value value;
};

/// Everything about a `gnn.aggregate` but its formula and results.
struct ReductionForm {
  static ReductionForm of(AggregateOp op) {
    return {op.getReducer(), op.getGraph(), op.getRowScale(), op.getColumnScale()};
  }
  bool operator==(const ReductionForm &) const = default;

  Reducer reducer;
  mlir::Value graph;
  mlir::Value rowScale = nullptr;
  mlir::Value columnScale = nullptr;
};

/// Scratch space for arithmetic on tensors' elements, in which equal terms are one. Any number of
/// ops can be made from it, and each takes only the steps and inputs that it needs.
class FormulaBuilder {
public:
  using Reader = llvm::function_ref<Term(FormulaInput)>;

  /// Ops are made at `builder`'s insertion point.
  explicit FormulaBuilder(mlir::ImplicitLocOpBuilder &builder);

  /// An element of `tensor`. A parameter's endpoint is ignored.
  Term read(mlir::Value tensor, Endpoint endpoint = Endpoint::Destination);
  Term number(float value);
  template <typename Op, typename... Arguments>
  Term create(Arguments... arguments) {
    return keepOnce(Op::create(inside, lower(arguments)...));
  }
  /// A formula's step, on other operands.
  Term clone(mlir::Operation *step, llvm::ArrayRef<Term> operands);
  /// What the formula of `op` yields. `reader` may give other terms for its inputs.
  llvm::SmallVector<Term> inlineOp(mlir::Operation *op, Reader reader = nullptr);
  /// The terms and all that they are computed from, each after its operands.
  llvm::SmallVector<Term> slice(llvm::ArrayRef<Term> terms);
  /// `term`, with each part of it replaced for which `change` gives a term.
  Term substitute(Term term, llvm::function_ref<Term(Term)> change);

  /// If `yielded` reads nothing with the result's rows, they come from a tensor that was read.
  MapOp map(mlir::Type type, Term yielded);
  EdgeMapOp edgeMap(mlir::Value graph, mlir::Type type, Term yielded);
  AggregateOp aggregate(const ReductionForm &reduction, mlir::TypeRange types,
                        llvm::ArrayRef<Term> yielded);
  /// An op like `op`, with another formula.
  mlir::Operation *rebuild(mlir::Operation *op, llvm::ArrayRef<Term> yielded);

private:
  friend Term;

  mlir::Value lower(Term term) { return term.value; }
  mlir::Value lower(double value) { return number(static_cast<float>(value)).value; }
  template <typename Other>
  Other lower(Other attribute) {
    return attribute;
  }
  Term keepOnce(mlir::Operation *step);
  llvm::SmallVector<Term> findElements(llvm::ArrayRef<Term> yielded);
  void fill(mlir::Operation *op, llvm::ArrayRef<Term> elements, llvm::ArrayRef<Term> yielded);

  mlir::ImplicitLocOpBuilder &outside;
  mlir::Block scratch;
  mlir::ImplicitLocOpBuilder inside;
  llvm::SmallVector<FormulaInput> inputs;
  llvm::DenseMap<mlir::Value, int64_t> widths;
  std::unordered_multimap<size_t, mlir::Operation *> stepsByHash;
};

/// A term or a `double`.
template <typename T>
concept Operand = std::same_as<T, Term> || std::same_as<T, double>;

template <typename Op>
Term apply(Term first, Operand auto... others) {
  return first.owner->create<Op>(first, others...);
}

Term operator+(Term a, Operand auto b) { return apply<mlir::arith::AddFOp>(a, b); }
Term operator-(Term a, Operand auto b) { return apply<mlir::arith::SubFOp>(a, b); }
Term operator*(Term a, Operand auto b) { return apply<mlir::arith::MulFOp>(a, b); }
Term operator/(Term a, Operand auto b) { return apply<mlir::arith::DivFOp>(a, b); }
inline Term operator-(double a, Term b) { return b.owner->create<mlir::arith::SubFOp>(a, b); }
inline Term operator/(double a, Term b) { return b.owner->create<mlir::arith::DivFOp>(a, b); }
inline Term operator-(Term a) { return apply<mlir::arith::NegFOp>(a); }
/// Adds to a sum that is null so far, or isn't.
inline void operator+=(Term &sum, Term term) { sum = sum ? sum + term : term; }

using Predicate = mlir::arith::CmpFPredicate;
Term compare(Term a, Predicate predicate, Operand auto b) {
  return a.owner->create<mlir::arith::CmpFOp>(predicate, a, b);
}
Term select(Term condition, Operand auto a, Operand auto b) {
  return apply<mlir::arith::SelectOp>(condition, a, b);
}
Term maximum(Term a, Operand auto b) { return apply<mlir::arith::MaximumFOp>(a, b); }
inline Term headSum(Term term, int64_t heads, int64_t width) {
  return term.owner->create<HeadSumOp>(term, static_cast<uint32_t>(heads),
                                       static_cast<uint32_t>(width / heads));
}

/// `tensor<?xWIDTHxf32>`, or `tensor<?xf32>` for a width of 1.
mlir::RankedTensorType getF32Rows(mlir::MLIRContext *context, int64_t width = 1);
/// A tensor's type with `f32` elements.
mlir::RankedTensorType getF32Type(mlir::Value tensor);

} // namespace gnn

#endif
