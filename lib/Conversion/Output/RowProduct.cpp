#include "lib/Conversion/Output/RowProduct.h"

#include "lib/Conversion/Tile/Sums.h"

namespace gnn {

/// The outputs that a warp takes at once.
constexpr int kSpan = 32;
constexpr int kFloatTerms = 3;

void RowProduct::addStep(Expr rows, Expr firstOutput, Expr depth, RegisterTile sums) const {
  Expr column = let("column", depth + laneIndex() % 4 * perAccess);
  auto read = [&](Expr from) {
    return Fragments(weight.element(), perAccess / 2, isF32 ? kFloatTerms : 1).read(from);
  };
  SmallVector<Fragments> lefts;
  for (int band = 0; band < bands; ++band) {
    Fragments upper = read(rows + (column + band * kBand * stride));
    Fragments lower = read(rows + (column + (band * kBand + 8) * stride));
    lefts.push_back(Fragments::ofRows(upper, lower));
  }
  for (Expr block : unrolled("block", kSpan / 8)) {
    Expr output = outputs % kSpan == 0 ? firstOutput + block * 2
                                       : minimum(firstOutput + block * 2, outputs - 1);
    Fragments right = read(weight.data + (output * weight.width + column));
    for (int band = 0; band < bands; ++band)
      mma(sums.part(band, kSpan).part(block, 8), lefts[band], right);
  }
}

void RowProduct::redoUnlessFinite(Expr slot, Expr feature, Array results) const {
  when(isF32 ? hasNonFinite(results) : 0, [&] {
    redoProducts(
        results.setAll(0), weight.width, 1, [&](Expr k) { return staged[slot * stride + k]; },
        [&](Expr k, Expr i) {
          return weight.data[minimum(feature + i, outputs - 1) * weight.width + k];
        });
  });
}

void RowProduct::multiply(Expr rows, function_ref<void(Expr, Expr, Expr, Array)> consume) const {
  int64_t spans = llvm::divideCeilSigned(outputs, kSpan);
  comment("Each warp multiplies some of the staged rows by 32 of the weight's.");
  Expr lane = laneIndex();
  for (Expr part :
       Loop("part", threadIndex() / kWarpSize, spans * sets, blockThreads() / kWarpSize)) {
    Expr firstSlot = let("first_slot", part / spans * (bands * kBand) + lane / 4);
    Expr first = let("first_output", part % spans * kSpan);
    Expr ownRows = let("own_rows", staged + firstSlot * stride);
    Expr ownOutput = let("own_output", first + lane / 8 * 8 + lane / 4 % 2);
    RegisterTile sums("products", bands * kSpan);
    for (Expr depth : Loop("depth", 0, weight.width, 4 * perAccess, /*unroll=*/isF32 ? 1 : 2))
      addStep(ownRows, ownOutput, depth, sums);
    Expr feature = let("output", first + lane % 4 * 8);
    when(isWithin(feature, outputs, kSpan), [&] {
      for (Expr half : unrolled("half", 2 * bands)) {
        Expr slot = let("slot", firstSlot + half * 8);
        Array results = floats("row_products", 8).fill([&](Expr j) {
          return sums.part(half / 2, kSpan).inRow(half % 2, j);
        });
        when(isWithin(slot, slots, bands * kBand), [&] {
          Expr row = let("row", rows[slot]);
          when(row >= 0, [&] {
            redoUnlessFinite(slot, feature, results);
            consume(slot, row, feature, results);
          });
        });
      }
    });
  }
}

} // namespace gnn
