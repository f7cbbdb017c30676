#ifndef GNN_LIB_TRANSFORMS_DERIVATIVES_H
#define GNN_LIB_TRANSFORMS_DERIVATIVES_H

#include "lib/Transforms/FormulaBuilder.h"

namespace gnn {

/// Reverse-mode differentiation of one op's formula.
///
/// A wide value's gradient is wide. Any other has one for each head, even a value that all heads
/// share: a formula can't add its heads together.
class FormulaGradient {
public:
  /// Copies the formula of `op` into `formula`. Only what depends on `active` gets a gradient.
  FormulaGradient(FormulaBuilder &formula, mlir::Operation *op,
                  const llvm::DenseSet<mlir::Value> &active);

  llvm::ArrayRef<Term> getYielded() const { return yielded; }
  /// The width of a term's gradient.
  int64_t widthFor(Term term) const { return isWide(term) ? shape.width : shape.heads; }
  /// Adds up, for each head, a term that stands for a row of `width` values.
  Term sumHeads(Term term, int64_t width) const;

  /// Gives a yielded term the gradient of a result of `width`. A gradient that is `gated` is 0
  /// where the term was not chosen, and so its derivatives may be anything there.
  void seed(Term term, Term gradient, int64_t width, bool gated = false);
  /// Takes a yielded term's value from a tensor where its derivative needs nothing else, so that
  /// the formula's inputs need not be saved.
  void offerResult(Term term, mlir::Value tensor, Endpoint rows = Endpoint::Destination);

  /// Each input element that has a gradient, and the gradient. Parameters come last.
  llvm::SmallVector<std::pair<Term, Term>> propagate();

private:
  struct Gradient {
    /// From users that are wide, and from the others.
    Term wide;
    Term narrow;
    bool gated = false;
  };

  bool isWide(Term term) const { return term.width() > shape.heads; }
  void add(Term term, Term gradient, bool fromWide, bool gated);

  FormulaShape shape;
  llvm::SmallVector<Term> yielded;
  llvm::SmallVector<Term> steps;
  llvm::DenseSet<mlir::Value> activeTerms;
  llvm::DenseMap<mlir::Value, Gradient> gradients;
  llvm::DenseMap<mlir::Value, Term> stored;
};

} // namespace gnn

#endif
