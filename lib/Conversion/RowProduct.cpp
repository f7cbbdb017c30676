#include "lib/Conversion/RowProduct.h"

using namespace mlir;

namespace gnn {

/// A warp's blocks of 8 outputs, and the sums that each `mma` adds to.
constexpr int kBlocks = 4;
constexpr int kSums = 4;
constexpr int kTerms = 3;

RowProduct::RowProduct(KernelBuilder &kernel, CombineOp op, int slots)
    : kernel(kernel), weight{kernel.tensor("weight", op.getWeight()), widthOf(op.getWeight())},
      outputs(widthOf(op.getResult())), isF32(weight.data.elementType().isF32()),
      perAccess(kAccessBytes / bytesOf(weight.data.elementType())), bands(slots > kBand ? 2 : 1),
      sets(static_cast<int>(llvm::divideCeil(slots, slotsAtOnce()))),
      // Two rows' steps of 64 bytes must fall in different banks.
      stride(static_cast<int>(weight.width) | 4 * perAccess),
      staged(
          kernel.shared("staged_rows", weight.data.elementType(), sets * slotsAtOnce() * stride)) {}

void RowProduct::stage(Expr slot, Expr feature, int count, Elements elements) {
  Expr values = narrowAll(kernel, staged.elementType(), count, elements);
  kernel.copy(staged + (slot * stride + feature), values, count, count);
}

/// Pairs of registers: for 16-bit values, one for each of two instructions; for f32, for each term.
Expr RowProduct::loadRegisters(Expr from) {
  Expr registers = kernel.array("registers", kernel.i32(), isF32 ? 2 * kTerms : 4);
  if (!isF32) {
    kernel.create<kernel::LoadFragmentOp>(registers, from);
    return registers;
  }
  Expr values = kernel.array("values", kernel.f32(), perAccess);
  kernel.copy(values, from, perAccess, perAccess);
  kernel.unrolled("j", 2 * kTerms, [&](Expr j) {
    registers.store(j, kernel.call<kernel::PeelOp>(values + j % 2 * 2));
  });
  return registers;
}

/// Tensor Cores truncate as they add, so an f32's terms meet in a fresh accumulator, smallest
/// first.
void RowProduct::addProduct(Expr upper, Expr lower, Expr weights, Expr target) {
  Type element = isF32 ? BFloat16Type::get(kernel.f32().getContext()) : staged.elementType();
  Expr product = isF32 ? kernel.array("product", kernel.f32(), kSums, /*zeroed=*/true) : target;
  auto multiplyPairs = [&](int left, int right) {
    Expr a = kernel.array("a", kernel.i32(), 4);
    for (int j = 0; j < 4; ++j)
      a.store(j, (j % 2 ? lower : upper)[2 * left + j / 2]);
    kernel.create<kernel::MmaOp>(product, a, weights + Expr(right) * 2, element);
  };
  if (!isF32) {
    multiplyPairs(0, 0);
    return multiplyPairs(1, 1);
  }
  for (int rank = kTerms - 1; rank >= 0; --rank)
    for (int left = 0; left <= rank; ++left)
      multiplyPairs(left, rank - left);
  kernel.unrolled("i", kSums, [&](Expr i) { target.add(i, product[i]); });
}

void RowProduct::addStep(Expr rows, Expr firstOutput, Expr lane, Expr depth, Expr sums) {
  Expr column = kernel.let("column", depth + lane % 4 * perAccess);
  SmallVector<Expr> halves;
  for (int half = 0; half < 2 * bands; ++half)
    halves.push_back(loadRegisters(rows + (column + Expr(half) * 8 * stride)));
  kernel.unrolled("block", kBlocks, [&](Expr block) {
    Expr output = firstOutput + block * 2;
    if (outputs % (kBlocks * 8) != 0)
      output = minimum(output, outputs - 1);
    Expr weights = loadRegisters(weight.data + (output * weight.width + column));
    for (int band = 0; band < bands; ++band)
      addProduct(halves[2 * band], halves[2 * band + 1], weights,
                 sums + (block + Expr(band) * kBlocks) * kSums);
  });
}

/// An infinity's smaller terms are NaN, so such a product is made again by ordinary arithmetic.
void RowProduct::redoUnlessFinite(Expr slot, Expr feature, Expr results) {
  if (!isF32)
    return;
  kernel.when(hasNonFinite(kernel, results, kOwnOutputs), [&] {
    kernel.unrolled("i", kOwnOutputs, [&](Expr i) { results.store(i, 0); });
    loopUntilAllNaN(kernel, "column", 0, weight.width, 1, results, kOwnOutputs, [&](Expr column) {
      Expr value = kernel.let("value", staged[slot * stride + column]);
      kernel.unrolled("i", kOwnOutputs, [&](Expr i) {
        Expr output = minimum(feature + i, outputs - 1);
        results.add(i, value * weight.data[output * weight.width + column]);
      });
    });
  });
}

void RowProduct::multiply(Expr thread, Consumer consume) {
  constexpr int kSpan = kBlocks * 8;
  int64_t spans = llvm::divideCeilSigned(outputs, kSpan);
  auto warps = static_cast<int>(kernel.getKernel().getThreads() / kWarpSize);
  kernel.comment("Each warp multiplies some of the staged rows by 32 of the weight's.");
  Expr lane = kernel.let("warp_lane", thread % kWarpSize);
  kernel.loop("part", thread / kWarpSize, spans * sets, warps, /*unroll=*/1, [&](Expr part) {
    Expr firstSlot = part / spans * slotsAtOnce();
    firstSlot = kernel.let("first_slot", firstSlot + lane / 4);
    Expr first = kernel.let("first_output", part % spans * kSpan);
    Expr rows = kernel.let("own_rows", staged + firstSlot * stride);
    Expr ownOutput = first + lane / 8 * 8;
    ownOutput = kernel.let("own_output", ownOutput + lane / 4 % 2);
    Expr sums = kernel.array("products", kernel.f32(), bands * kBlocks * kSums, /*zeroed=*/true);
    kernel.loop("depth", 0, weight.width, 4 * perAccess, /*unroll=*/isF32 ? 1 : 2,
                [&](Expr depth) { addStep(rows, ownOutput, lane, depth, sums); });
    Expr feature = kernel.let("output", first + lane % 4 * 8);
    kernel.when(isWithin(feature, outputs, kSpan), [&] {
      kernel.unrolled("half", 2 * bands, [&](Expr half) {
        Expr band = half / 2 * (kBlocks * kSums);
        Expr own = kernel.let("own_products", sums + (band + half % 2 * 2));
        Expr slot = kernel.let("slot", firstSlot + half * 8);
        Expr results = kernel.array("row_products", kernel.f32(), kOwnOutputs);
        kernel.unrolled("i", kOwnOutputs, [&](Expr i) {
          Expr block = i / 2 * kSums;
          results.store(i, own[block + i % 2]);
        });
        consume(slot, feature, results);
      });
    });
  });
}

} // namespace gnn
