#ifndef GNN_LIB_CONVERSION_TYPES_TILES_H
#define GNN_LIB_CONVERSION_TYPES_TILES_H

#include "lib/Conversion/Tile/KernelBuilder.h"

namespace gnn {

/// Cuts a graph's edges, in the order of their destinations, into tiles that each have one
/// destination: their type. Each thread block has an equal run of the tiles' numbers. The blocks
/// that share a type take its edges round-robin, so all types pass through their sources at one
/// pace, and find a source's row in L2.
///
/// Type `t` starts at tile `offsets[t] / rows + t`. That leaves room for all its edges and needs no
/// table, and the price is that its last tile may be empty.
class TypeTiles {
public:
  /// `blocks` is the host's number of thread blocks.
  TypeTiles(Value graph, int rows, Value blocks);

  Expr startOf(Expr type) const { return offsets[type] / rows + type; }
  /// How many tiles this block has.
  Expr countOwn() const { return maximum(minimum(total - blockIndex() * share, share), 0); }

  /// Follows the type through this block's tiles.
  class Cursor {
  public:
    explicit Cursor(const TypeTiles &tiles);
    /// To the block's tile number `turn`, which must be the last one again or the next.
    void moveTo(Expr turn) const;
    Expr type() const { return *current; }
    /// The places of the tile's first edge, and of the end of its type's edges.
    Expr begin(Expr turn) const;
    Expr end() const { return bounds[1]; }
    /// How many of the block's tiles before this one have its type.
    Expr countAlike(Expr turn) const {
      return minimum(turn, first + turn - type() - bounds[0] / tiles.rows);
    }

  private:
    void findSharers() const;

    const TypeTiles &tiles;
    Expr first, current;
    /// Where the type's edges begin and end. To read them in each turn would stall it.
    Array bounds = words("type_bounds", 2);
    /// The block and the turn that have the type's first tile, and the next type's.
    Array blocks = words("type_blocks", 2), turns = words("type_turns", 2);
  };

  int rows;
  Expr offsets, types;
  /// The tiles in all, and in a block.
  Expr total, share;
};

} // namespace gnn

#endif
