#ifndef GNN_LIB_CONVERSION_TILEFACTORS_H
#define GNN_LIB_CONVERSION_TILEFACTORS_H

#include "lib/Conversion/TileScores.h"

namespace gnn {

/// Attention's weights for an AdditiveScore, with no exponential for each element. Relative to a
/// row's base, `exp(leaky_relu(a + b))` is `max(steep(a) * scale(b), shallow(a))`: two instructions
/// for two elements. The factors are 16-bit, so they serve only tiles whose every `a` is small, and
/// only slopes from 0 to 1.
class TileFactors final : public StageFiller {
public:
  TileFactors(TileKernel &tiles, const ScoreForm &form);

  void fetch(Expr lane, const Stage &stage) override;
  void fill(Expr lane, const Stage &stage) override;

  Expr areInRange(const Stage &stage) const;
  /// A row's `scale(b)`, in both halves of a register.
  Expr scaleOf(Expr b);
  /// The score that weighs 1.
  Expr baseOf(Expr b);
  /// Fills an A fragment, masked by `bits`. `head` counts from the block's first, and `scales` has
  /// the lane's two rows'.
  void weigh(Expr fragment, const Stage &stage, Expr lane, Expr head, Expr step, Expr scales,
             Expr bits);

private:
  /// The slope, the largest `|a|`, and the logarithm of `shallow(0)`.
  struct Constants {
    Expr slope, limit, lift;
  };

  /// They are computed again for each use, so that they hold no registers in between.
  Constants computeConstants();
  Expr number(double value) { return kernel.number(llvm::APFloat(static_cast<float>(value))); }
  /// `exp(x * factor + offset)`
  Expr power(Expr x, Expr factor, Expr offset);
  Expr pack(Expr low, Expr high);
  Expr entryOf(const Stage &stage, Expr head, Expr step, Expr pair) const;

  TileKernel &tiles;
  KernelBuilder &kernel;
  const TileShape &shape;
  const ScoreForm &form;
  AdditiveScore score;
  bool hasHeads;
  mlir::Type element;
  /// The logarithms of the least factor and of the largest weight.
  double least;
  double most;
  Expr table;
  Expr outOfRange;
  Expr fetched;
};

} // namespace gnn

#endif
