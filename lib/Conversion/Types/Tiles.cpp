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
}

void TypeTiles::Cursor::moveTo(Expr turn) const {
  Expr tile = let("tile", first + turn);
  when(tile < tiles.total && tile > end() / tiles.rows + type(), [&] {
    current.add(0, 1);
    bounds.store(0, end());
    bounds.store(1, tiles.offsets[type() + 1]);
  });
}

Expr TypeTiles::Cursor::begin(Expr turn) const {
  return bounds[0] % tiles.rows + (first + turn - type()) * tiles.rows;
}

} // namespace gnn
