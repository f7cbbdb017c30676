#ifndef GNN_LIB_CONVERSION_WINDOWS_FACTORS_H
#define GNN_LIB_CONVERSION_WINDOWS_FACTORS_H

#include "lib/Conversion/Windows/ScoreKernel.h"

namespace gnn {

/// Attention's weights for an AdditiveScore, with no exponential for each element. Relative to a
/// row's base, `exp(leaky_relu(a + b))` is `max(steep(a) * scale(b), shallow(a))`: two instructions
/// for two elements. The factors are 16-bit, so they serve only tiles whose every `a` is small, and
/// only slopes from 0 to 1.
class Factors {
public:
  explicit Factors(const ScoreKernel &tiles) : tiles(tiles) {}

  // For the producer.
  void fetch(Expr lane, const Stage &stage);
  void fill(Expr lane, const Stage &stage) const;

  Expr areInRange(const Stage &stage) const { return outOfRange[stage.index] == 0; }
  /// A row's `scale(b)`, in both halves of a register.
  Expr scaleOf(Expr b) const;
  /// The score that weighs 1.
  Expr baseOf(Expr b) const;
  /// Fills a fragment with the weights of the stage's edges. `scales` has the lane's two rows'.
  void weigh(Array fragment, Expr head, Expr step, Expr scales) const;

private:
  /// The slope, the largest `|a|`, and the logarithm of `shallow(0)`. They are computed again for
  /// each use, so that they hold no registers in between.
  std::array<Expr, 3> computeConstants() const;
  /// Four words: `steep` and `shallow` of a pair of columns, and of the pair 8 further on.
  Expr entryOf(const Stage &stage, Expr head, Expr step, Expr pair) const {
    return table + stage.index * shape.factorWords() + pair * 4 +
           (head * shape.steps() + step) * kBand;
  }

  const ScoreKernel &tiles;
  const TileShape &shape = tiles.shape;
  AdditiveScore score = *tiles.form.additive;
  Type element = tiles.form.element();
  /// The logarithms of the least factor and of the largest weight.
  double least = element.isF16() ? -9.5 : -30, most = element.isF16() ? 11 : 30;
  Expr table = sharedArray("ring_factors", i32(), shape.stages *shape.factorWords());
  Expr outOfRange = sharedArray("out_of_range", i32(), shape.stages, 4);
  Array fetched;
};

} // namespace gnn

#endif
