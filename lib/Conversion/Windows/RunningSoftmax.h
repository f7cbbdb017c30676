#ifndef GNN_LIB_CONVERSION_WINDOWS_RUNNINGSOFTMAX_H
#define GNN_LIB_CONVERSION_WINDOWS_RUNNINGSOFTMAX_H

#include "lib/Conversion/Windows/MessageSums.h"

namespace gnn {

/// The bits of a lane's upper row.
inline constexpr int kEvenBits = 0x55555555;

/// A consumer warp's softmax over a segment. A row's weights are relative to its *base*, a score
/// that is raised only once a weight might outgrow f16, so that most tiles rescale nothing.
struct RunningSoftmax {
  /// An array of values below every finite score.
  static Array lowest(StringRef name, int count) {
    return floats(name, count).setAll(identityOf(Reducer::Softmax));
  }

  /// Turns to a filled stage.
  void enter(const Stage &stage);
  /// Moves a row's base up to the highest of its lanes' peaks.
  void raise(Expr statistic, Expr peak) const {
    moveBase(statistic, acrossLanes(maximum(peak, bases[statistic]), 4, maximum));
  }
  /// Moves every base to where its row's weights add up to 1.
  void normalize() const;
  /// Lets a row's four lanes agree on whether it has had an edge, for `isEmpty`.
  void shareSeen() const { seen.set(acrossLanes(*seen, 4, std::bit_or())); }
  Expr isEmpty(Expr statistic) const { return (*seen >> statistic % 2 & kEvenBits) == 0; }

  void finish() const;
  void moveBase(Expr statistic, Expr base) const;

  ScoreKernel &tiles;
  MessageSums sums{tiles};
  /// The totals are the lane's share of the sums of weights.
  Array bases = lowest("bases", 2 * tiles.heads), totals = zeros("totals", bases.size);
  /// The union of the lane's bitmap words.
  Expr seen = variable("seen", integer(0));
};

} // namespace gnn

#endif
