#ifndef GNN_LIB_CONVERSION_WINDOWS_MESSAGESUMS_H
#define GNN_LIB_CONVERSION_WINDOWS_MESSAGESUMS_H

#include "lib/Conversion/Windows/ScoreKernel.h"

namespace gnn {

/// A consumer warp's sums of a ScoreForm's messages over a segment. Tensor Cores add those that are
/// whole rows, and each lane adds the others over its own elements. A *statistic* is
/// `head * 2 + half`, for the lane's two rows.
class MessageSums {
public:
  explicit MessageSums(ScoreKernel &tiles);

  /// Turns to a filled stage.
  void enter(const Stage &stage);
  /// Adds one head of each of the tile's edges. Either array may be unset, or else has a value for
  /// each element: its dot product, and a weight that is 0 unless it is an edge.
  void addElements(Expr head, Array dots, Array weights) const;

  /// Starts to add the values' products, for a run of heads and of steps along the tile. `a` has
  /// their fragments, by head. If `addsWeights`, Tensor Cores also add up the weights themselves.
  void startProducts(const Fragments &a, Expr firstHead, int headCount, Expr firstStep,
                     bool addsWeights = false, size_t message = 0) const;
  void awaitProducts(Expr firstHead, int headCount, size_t message = 0) const {
    awaitBatch(shape.instruction, sumsOf(message, firstHead, headCount));
  }
  /// The lane's share of the weights that they have added up.
  Expr weightSum(Expr statistic) const;

  void scale(Expr statistic, Expr factor) const;
  /// Calls `store` on one of each statistic's four lanes. `pick` gives an array's value for it.
  void forEachStatistic(
      function_ref<void(Expr row, Expr target, Expr head, function_ref<Expr(Array)> pick)> store)
      const;
  /// The queries in shared memory are lost.
  void store() const;

private:
  bool isWide(size_t message) const {
    return tiles.form.shape.isWide(tiles.form.messages[message]);
  }
  RegisterTile sumsOf(size_t message, Expr head, int count = 1) const {
    return RegisterTile({sums[message].part(head, headColumns / 2), count * headColumns / 2});
  }
  SharedOperand valuesOperand(Expr nextPanel = {}) const {
    return {values, SharedOperand::Use::AsGiven, shape.instruction, tiles.warpFeature, nextPanel};
  }
  void storeRows(size_t message) const;

  ScoreKernel &tiles;
  const TileShape &shape = tiles.shape;
  /// With `wgmma`, the sums of weights are 8 more columns of each head.
  int headColumns = shape.headFeatures + (shape.hasOnes() ? 8 : 0);
  /// For each message, a register tile, or the lane's share of each statistic.
  SmallVector<Array, 1> sums;
  /// With `mma.sync`, head h's weights add up in column h of these.
  RegisterTile weightSums{"weight_sums", 8};
  SharedTile values{};
};

} // namespace gnn

#endif
