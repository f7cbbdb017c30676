#ifndef GNN_LIB_CONVERSION_WINDOWS_SCOREKERNEL_H
#define GNN_LIB_CONVERSION_WINDOWS_SCOREKERNEL_H

#include "lib/Conversion/Windows/ScoreFormula.h"
#include "lib/Conversion/Windows/WindowKernel.h"

#include "llvm/ADT/MapVector.h"

namespace gnn {

/// One of the elements that a lane has of a tile.
struct TileElement {
  /// Its bit in the lane's bitmap word is `even + half`, where `even` depends on its column.
  Expr even, half;
  Expr isEdge, id;
  /// For each of the kernel's `sourceValues`, where those of the warp's first head are.
  SmallVector<Expr, 2> sourceValues;
};

/// A kernel that evaluates a ScoreForm on each element of its tiles: attention, a sum or an edge
/// map. Each consumer warp has one band. Heads are counted from the warp's first.
class ScoreKernel : public WindowKernel {
public:
  ScoreKernel(const ScoreForm &form, const TileShape &shape, Value plan)
      : WindowKernel(shape, plan, form.shape.width), form(form) {}

  /// Loads the queries and the other inputs that no tile changes.
  void startSegment();
  /// Turns to a filled stage.
  void enter(const Stage &filled);
  /// Unset if the formula has no dot product.
  RegisterTile multiplyKeys(Expr head) const;
  /// Number `i` of a register tile. Its id is looked up unless it is given.
  TileElement elementAt(Expr i, Expr id = {}) const;
  /// An edge of the lane's, with its source's values for all of the warp's heads in registers.
  TileElement edgeAt(Expr even, Expr half) const;
  /// The register with a destination's or a parameter's value.
  Expr findOwnValue(BlockArgument input, Expr head, Expr half) const;
  /// `dot` is needed only for values that depend on it.
  ScoreFormula formulaOn(const TileElement &element, Expr head, Expr dot = {}) const;

  /// The last warps' heads may be padding.
  Expr hasHead(Expr head) const {
    return isWithin(firstHead + head, form.shape.heads, shape.slabHeads());
  }
  /// Has all ones in each half of a fragment's register `j` that is an edge.
  Expr maskOf(Expr step, Expr j) const {
    return emit<kernel::HalfMasksOp>(bits, step * kFragment + j);
  }
  /// One of the lane's two destinations, or -1.
  Expr rowOf(Expr half) const { return select(half == 0, rows[0], rows[1]); }

  const ScoreForm &form;
  int heads = shape.warpHeads();
  Expr firstHead;
  Stage stage;
  /// The lane's bitmap word, and where the ids of its edges start.
  Expr bits, edgeIds;

private:
  int headsOf(BlockArgument input) const { return form.shape.of(input) == 1 ? 1 : heads; }
  /// Padding repeats a real row and a real head, and its results are dropped.
  ScoreFormula startFormula(Expr head, Expr half) const {
    return {form, select(hasHead(head), firstHead + head, 0), maximum(rowOf(half), 0)};
  }
  void stageQueries();
  TileElement locateElement(Expr even, Expr half, Expr isEdge, Expr id) const;

  std::array<Expr, 2> rows;
  /// The warp's queries, and their fragments if those are kept.
  SharedTile stagedQueries{};
  std::optional<Fragments> queries;
  /// The destinations' and parameters' values, by head and then by row.
  llvm::MapVector<BlockArgument, Expr> ownValues;
};

std::unique_ptr<ScoreKernel> makeAttention(const ScoreForm &form, const TileShape &shape,
                                           Value plan);

} // namespace gnn

#endif
