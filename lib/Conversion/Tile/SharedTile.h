#ifndef GNN_LIB_CONVERSION_TILE_SHAREDTILE_H
#define GNN_LIB_CONVERSION_TILE_SHAREDTILE_H

#include "lib/Conversion/Tile/RegisterTile.h"

namespace gnn {

/// Where a run of features is in a tensor's row, and whether it is there at all.
struct RowPart {
  Expr feature;
  Expr isInRow;
};

/// Rows of features in shared memory, laid out as `wgmma` and `ldmatrix` read them without bank
/// conflicts: in panels of up to 128 bytes a row, whose 16-byte chunks are swizzled by the row.
struct SharedTile {
  /// The swizzle is a function of the address, and repeats this often.
  static constexpr int kAlignment = 1024;

  /// A new tile, or `copies` of it one after another. A float32 tile is kept as bfloat16 `terms`.
  static SharedTile allocate(StringRef name, Type element, int rows, int features, int terms = 1,
                             int copies = 1);
  /// A tile in memory that exists. In global memory, it is an image to be copied as it is.
  static SharedTile at(Expr data, int rows, int features, int terms);
  SharedTile copy(Expr index) const {
    int size = terms * rows * features;
    Expr start = terms > 1 ? viewAs(data.elementType(), viewAs(i32(), data) + index * (size / 2))
                           : data + index * size;
    return {start, rows, features, panelFeatures, terms};
  }

  int chunkFeatures() const { return elementsPerAccess(data.elementType()); }
  int panelChunks() const { return panelFeatures / chunkFeatures(); }
  /// What a row's chunk numbers are XORed with.
  Expr swizzleOf(Expr row) const { return row / (8 / panelChunks()) % panelChunks(); }
  Expr chunkAt(Expr row, Expr chunk) const;
  /// The offset of a feature before swizzling, which `wgmma` does by itself.
  Expr startOf(Expr row, Expr feature) const {
    return feature / panelFeatures * (rows * panelFeatures) + feature % panelFeatures +
           row * panelFeatures;
  }

  /// The offset, in 32-bit words, of a row's pair of 16-bit features.
  Expr wordOf(Expr row, Expr pair) const;
  /// Stores each term of up to 8 values, from a row's pair of features `pair` on.
  void store(Expr row, Expr pair, function_ref<Array(Expr term)> termOf) const;
  void store(Expr row, Expr pair, const Fragments &values) const {
    store(row, pair, [&](Expr term) { return values.term(term); });
  }
  /// A left operand, of 16 rows from `row` on, and of all features or `count` from `first` on. The
  /// whole warp must be here.
  Fragments readOperand(Expr row, Expr first = 0, int count = 0) const;
  /// A left operand whose rows are 16 of the tile's features. The whole warp must be here.
  Fragments readTransposed(Expr feature) const;

  Expr data;
  int rows;
  int features;
  int panelFeatures;
  int terms = 1;
};

/// Shares out the copies that fill a tile. A thread takes the same chunks of a run of rows.
class TileLoader {
public:
  using Locate = function_ref<RowPart(Expr feature)>;

  /// `loader` numbers the `threads` that take part.
  TileLoader(const SharedTile &tile, Expr loader, int threads);

  /// Starts the copies. `sourceOf(i)` is the matrix's row for this thread's row `firstRow + i`, or
  /// negative for zeros. `locate` finds a feature of the tile in that row.
  void gather(SharedTile tile, const Matrix &from, Elements sourceOf, Locate locate) const;
  /// A tile of terms is filled through registers instead. These are for the thread's floats.
  Array declareFloats() const { return zeros("fetched", parts * ownRows * chunkFeatures); }
  void fetch(Array fetched, const Matrix &from, Elements sourceOf, Locate locate) const;
  /// Splits and stores them. Any `scales` have one for each of the thread's rows.
  void storeTerms(SharedTile tile, Array fetched, Array scales = {}) const;

  /// The features that one load brings, and the thread's loads in each row.
  int chunkFeatures, threadsPerRow, parts, ownRows;
  Expr loader, firstRow, hasRows;

private:
  Expr chunkOf(Expr part) const { return part * threadsPerRow + loader % threadsPerRow; }
};

/// Has the whole block fill a tile with rows of a matrix that is as wide, and waits for them.
/// `sourceOf` gives the matrix's row for each of the tile's, or a negative number for zeros.
void gatherTile(const SharedTile &tile, const Matrix &from, Elements sourceOf);

/// Starts to copy 16 bytes, or zeros unless `valid`.
inline void copyAsync(Expr to, Expr from, Expr valid = 1) {
  emit<kernel::CopyAsyncOp>(to, from, boolean(valid));
}

} // namespace gnn

#endif
