// The skeleton of the kernels that give a weight's gradient: a sum of outer products of two
// tensors' rows, on Tensor Cores.
#ifndef GNN_LIB_CONVERSION_TILE_OUTERSUMS_H
#define GNN_LIB_CONVERSION_TILE_OUTERSUMS_H

#include "lib/Conversion/Tile/Mma.h"
#include "lib/Conversion/Tile/Sums.h"

namespace gnn {

/// How a factor's features are divided among the slabs. The last share may reach past its end.
struct Shares {
  Shares(Value factor, int least);

  Expr has(Expr feature) const { return isWithin(feature, width, size); }
  /// Where to read a `run` of features. Past the end, the row's last stand in.
  Expr clamp(Expr feature, int run) const {
    return width % size == 0 ? feature : minimum(feature, width - run);
  }

  Value factor;
  int width, size, count;
};

/// A block takes 32 pairs of rows in a turn. The right rows go through shared memory, and the left
/// ones straight into fragments, in which a lane's two rows stand for adjacent features. It
/// stages a turn's rows while Tensor Cores multiply the previous turn's.
class OuterSums {
public:
  /// The pairs of one turn.
  struct Turn {
    /// Points to their number, which is taken to be at least 0 and at most 32.
    Expr count;
    /// The left and the right row of pair number `lane`, or of the last pair.
    Array rows;
  };
  static constexpr int kTurnRows = kWarpSize;

  static int threadsFor(const Shares &left) { return left.size / kBand * kWarpSize; }
  /// With `sumsLefts` it also adds up the left rows, which gives a bias's gradient.
  OuterSums(const Shares &left, const Shares &right, int floatTerms, bool sumsLefts);

  /// `lookUp` is called for each turn in order, and for a few after the last.
  void forEachTurn(Expr turns, function_ref<void(Expr turn, const Turn &)> lookUp,
                   function_ref<void(Expr turn)> finish) const;
  /// Writes the slab's part of a matrix that keeps only the `blocks` on its diagonal.
  void store(Expr matrix, int blocks = 1) const;
  /// Writes the slab's part of the left rows' sum. The whole warp must be here.
  void storeLefts(Expr row) const;
  void clear() const;

  Shares left, right;
  Expr thread = threadIndex();
  Expr slab = let("slab", slabIndex(int64_t{left.count} * right.count));
  Expr firstLeft = let("first_left", slab / right.count * left.size);
  Expr firstRight = let("first_right", slab % right.count * right.size);
  /// The first of the lane's two.
  Expr leftFeature =
      let("left_feature", firstLeft + thread / kWarpSize * kBand + thread % kWarpSize / 4 * 2);
  RegisterTile sums{"sums", right.size};

private:
  /// The adjacent right features that a thread reads.
  static constexpr int kQuad = 4;

  Expr leftRowOf(Expr pair) const { return thread % 4 * 2 + pair / 2 * 8 + pair % 2; }
  Expr rightRowOf(Expr run) const { return thread / (right.size / kQuad) + run * rowsAtOnce; }
  void prefetch(const Turn &turn) const;
  void fetch(const Turn &turn) const;
  /// Zeroes the fetched rows of pairs that don't exist.
  void clearMissing() const;
  /// Puts the fetched right rows in the tile, and returns the left ones.
  Fragments stage(const SharedTile &tile) const;

  Instruction instruction = bestInstruction();
  Matrix leftRows{"left", left.factor}, rightRows{"right", right.factor};
  int rowsAtOnce = threadsFor(left) * kQuad / right.size;
  SharedTile tiles;
  Array lefts{"lefts", leftRows.element(), kTurnRows / 2};
  Array rights{"rights", rightRows.element(), kTurnRows / rowsAtOnce * kQuad};
  std::optional<CompensatedSums> leftSums;
  /// What the turn that was last staged adds to them.
  Array stagedLefts;
  Expr fetchedCount = variable("fetched_count", integer(0));
};

} // namespace gnn

#endif
