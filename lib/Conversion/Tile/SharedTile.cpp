#include "lib/Conversion/Tile/SharedTile.h"

namespace gnn {

SharedTile SharedTile::allocate(StringRef name, Type element, int rows, int features, int terms,
                                int copies) {
  element = terms > 1 ? bf16() : element;
  Expr data = sharedArray(name, element, copies * terms * rows * features, kAlignment);
  return at(data, rows, features, terms);
}

SharedTile SharedTile::at(Expr data, int rows, int features, int terms) {
  return {data, rows, features, std::min(features, 128 / bytesOf(data.elementType())), terms};
}

Expr SharedTile::chunkAt(Expr row, Expr chunk) const {
  bool isOnePanel = panelFeatures == features;
  Expr start =
      (isOnePanel ? 0 : chunk / panelChunks() * rows * panelFeatures) + row * panelFeatures;
  return data + (start +
                 ((isOnePanel ? chunk : chunk % panelChunks()) ^ swizzleOf(row)) * chunkFeatures());
}

Expr SharedTile::wordOf(Expr row, Expr pair) const {
  int pairs = panelFeatures / 2;
  return let("place", (pair / pairs * rows + row) * pairs + (pair % pairs ^ swizzleOf(row) * 4));
}

void SharedTile::storeSplit(Expr row, Expr pair, Array values) const {
  Expr place = wordOf(row, pair);
  for (Expr term : unrolled("term", terms))
    Fragments(f32(), values.size / 2)
        .split(values)
        .storeTo(viewAs(i32(), data) + (term * (rows * features / 2) + place));
}

void SharedTile::store(Expr row, Expr pair, const Fragments &values) const {
  Expr place = wordOf(row, pair);
  for (Expr term : unrolled("term", terms))
    values.term(term).storeTo(viewAs(i32(), data) + (term * (rows * features / 2) + place));
}

Fragments SharedTile::readOperand(Expr row) const {
  return Fragments::load(data.elementType(), features / kBand, [&](Expr k) {
    return chunkAt(row + laneIndex() % kBand, k * 2 + laneIndex() / kBand);
  });
}

Fragments SharedTile::readTransposed(Expr feature) const {
  Fragments a(data.elementType(), rows / kBand * kFragment, terms);
  Expr lane = laneIndex();
  Expr first = chunkAt(lane / kBand * 8 + lane % 8, feature / 8 + lane / 8 % 2);
  for (Expr term : unrolled("term", terms))
    for (Expr k : unrolled("k", rows / kBand))
      emit<kernel::LoadMatricesTransposedOp>(
          a.term(term).part(k, kFragment),
          first + (term * (rows * features) + k * (kBand * panelFeatures)));
  return a;
}

TileLoader::TileLoader(const SharedTile &tile, Expr loader, int threads)
    : loader(loader), threadsPerRow(std::min(tile.features / tile.chunkFeatures(), threads)),
      ownRows(std::max(tile.rows * threadsPerRow / threads, 1)),
      firstRow(let("first_row", loader / threadsPerRow * ownRows)),
      hasRows(threads > tile.rows * threadsPerRow ? firstRow < tile.rows : 1) {}

void TileLoader::gather(SharedTile tile, const Matrix &from, Elements sourceOf,
                        function_ref<RowPart(Expr)> locate) const {
  when(hasRows, [&] {
    tile.data = let("target", tile.data);
    for (Expr part : unrolled("part", tile.features / tile.chunkFeatures() / threadsPerRow)) {
      Expr chunk = let("chunk", part * threadsPerRow + loader % threadsPerRow);
      RowPart wanted = locate(chunk * tile.chunkFeatures());
      for (Expr i : unrolled("i", ownRows)) {
        Expr source = let("source", sourceOf(i));
        // The swizzle repeats every 8 rows, which leaves the rest of the address constant.
        Expr to = tile.chunkAt(let("row", firstRow + (ownRows > 8 ? i % 8 : i)), chunk);
        copyAsync(to + (ownRows > 8 ? i / 8 * (tile.panelFeatures * 8) : 0),
                  from.gatherAt(source, wanted.feature), source >= 0 && wanted.isInRow);
      }
    }
  });
}

void gatherTile(const SharedTile &tile, const Matrix &from, Elements sourceOf) {
  TileLoader loader(tile, threadIndex(), blockThreads());
  auto ownSource = [&](Expr i) { return sourceOf(loader.firstRow + i); };
  loader.gather(tile, from, ownSource, [](Expr feature) { return RowPart{feature, 1}; });
  emit<kernel::WaitForCopiesOp>();
  syncBlock();
}

} // namespace gnn
