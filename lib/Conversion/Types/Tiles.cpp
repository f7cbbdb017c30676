#include "lib/Conversion/Types/Tiles.h"

namespace gnn {

TypeTiles::TypeTiles(Value graph, int rows, Value blocks)
    : rows(rows), offsets(csrArray(graph, "offsets")),
      types(parameter("type_count", KernelBuilder::current().program.destinationsOf(graph))),
      total(let("tile_count", startOf(types))),
      share(let("tiles_per_block",
                maximum(total - 1, 0) / maximum(parameter("block_count", blocks), 1) + 1)) {}

TypeTiles::Cursor::Cursor(const TypeTiles &tiles)
    : tiles(tiles), first(let("first_tile", blockIndex() * tiles.share)),
      current(findLast(tiles.types, [&](Expr type) { return first >= tiles.startOf(type); })) {
  bounds.fill([&](Expr side) { return tiles.offsets[minimum(type() + side, tiles.types)]; });
  findSharers();
}

void TypeTiles::Cursor::findSharers() const {
  for (Expr side : unrolled("side", 2)) {
    Expr tile = let("tile", bounds[side] / tiles.rows + type() + side);
    blocks.store(side, tile / tiles.share);
    turns.store(side, tile - blocks[side] * tiles.share);
  }
}

void TypeTiles::Cursor::moveTo(Expr turn) const {
  Expr tile = let("tile", first + turn);
  when(tile < tiles.total && tile > end() / tiles.rows + type(), [&] {
    current.add(0, 1);
    bounds.store(0, end());
    bounds.store(1, tiles.offsets[type() + 1]);
    findSharers();
  });
}

Expr TypeTiles::Cursor::begin(Expr turn) const {
  // The type's tiles get its edges in the order of their turns, and then of their blocks.
  Expr inEarlierTurns =
      (blocks[1] - blocks[0]) * turn + minimum(turns[1], turn) - minimum(turns[0], turn);
  Expr inEarlierBlocks = blockIndex() - blocks[0] - select(turn < turns[0], integer(1), 0);
  return bounds[0] + (inEarlierTurns + inEarlierBlocks) * tiles.rows;
}

} // namespace gnn
