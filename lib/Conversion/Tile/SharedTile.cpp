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

void SharedTile::store(Expr row, Expr pair, function_ref<Array(Expr)> termOf) const {
  Expr place = wordOf(row, pair);
  for (Expr term : unrolled("term", terms))
    termOf(term).storeTo(viewAs(i32(), data) + (term * (rows * features / 2) + place));
}

Fragments SharedTile::readOperand(Expr row, Expr first, int count) const {
  int steps = (count ? count : features) / kBand;
  Fragments a(data.elementType(), steps * kFragment, terms);
  for (Expr term : unrolled("term", terms))
    for (Expr k : unrolled("k", steps))
      loadMatrices(a.term(term).part(k, kFragment),
                   chunkAt(row + laneIndex() % kBand, first / 8 + k * 2 + laneIndex() / kBand) +
                       term * (rows * features));
  return a;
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
    : chunkFeatures(tile.terms > 1 ? elementsPerAccess(f32()) : tile.chunkFeatures()),
      threadsPerRow(std::min(tile.features / chunkFeatures, threads)),
      parts(tile.features / chunkFeatures / threadsPerRow),
      ownRows(std::max(tile.rows * threadsPerRow / threads, 1)), loader(loader),
      firstRow(let("first_row", loader / threadsPerRow * ownRows)),
      hasRows(threads > tile.rows * threadsPerRow ? firstRow < tile.rows : 1) {}

void TileLoader::fetch(Array fetched, const Matrix &from, Elements sourceOf, Locate locate) const {
  when(hasRows, [&] {
    for (Expr part : unrolled("part", parts)) {
      RowPart wanted = locate(chunkOf(part) * chunkFeatures);
      for (Expr i : unrolled("i", ownRows)) {
        Expr source = let("source", sourceOf(i));
        fetched.part(part * ownRows + i, chunkFeatures)
            .fetch(from.gatherAt(source, wanted.feature), source >= 0 && wanted.isInRow);
      }
    }
  });
}

void TileLoader::storeTerms(SharedTile tile, Array fetched, Array scales) const {
  when(hasRows, [&] {
    for (Expr part : unrolled("part", parts))
      for (Expr i : unrolled("i", ownRows)) {
        Array values = fetched.part(part * ownRows + i, chunkFeatures);
        if (scales.isSet())
          values.fill([&](Expr j) { return values[j] * scales[i]; });
        tile.store(let("row", firstRow + i), chunkOf(part) * (chunkFeatures / 2),
                   Fragments::of(f32(), tile.terms, values));
      }
  });
}

void TileLoader::gather(SharedTile tile, const Matrix &from, Elements sourceOf,
                        Locate locate) const {
  if (tile.terms > 1) {
    Array fetched = declareFloats();
    fetch(fetched, from, sourceOf, locate);
    return storeTerms(tile, fetched);
  }
  when(hasRows, [&] {
    tile.data = let("target", tile.data);
    for (Expr part : unrolled("part", parts)) {
      Expr chunk = let("chunk", chunkOf(part));
      RowPart wanted = locate(chunk * chunkFeatures);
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
