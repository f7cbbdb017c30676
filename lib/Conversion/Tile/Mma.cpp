#include "lib/Conversion/Tile/Mma.h"

namespace gnn {

Instruction bestInstruction() {
  return Target::of(KernelBuilder::current().function).hasWgmma ? Instruction::Wgmma
                                                                : Instruction::Mma;
}

void exposeToTensorCores(Instruction instruction) {
  if (instruction == Instruction::Wgmma)
    emit<kernel::FenceAsyncProxyOp>();
}

SharedOperand::SharedOperand(const SharedTile &tile, Use use, Instruction instruction,
                             Expr firstFeature, Expr nextPanel, bool isUniform)
    : tile(tile), isTransposed(use == Use::Transposed), instruction(instruction),
      firstFeature(firstFeature) {
  if (instruction != Instruction::Wgmma)
    return;
  // PTX's "matrix descriptor" counts in units of 16 bytes.
  constexpr int kPanelStrideUnit = 1 << 16;
  auto addressOf = [](Expr pointer) {
    return emit<kernel::SharedAddressOp>(pointer) >> 4 & 0x3FFF;
  };
  int rowChunks = tile.panelChunks();
  uint64_t swizzle = 4 - llvm::Log2_32(rowChunks); // 1, 2 and 3 mean 128, 64 and 32 bytes.
  high = static_cast<int64_t>(uint64_t{8} * rowChunks << 32 | swizzle << 62);
  low = let("address", addressOf(tile.data + tile.startOf(0, firstFeature)));
  if (nextPanel.isSet()) {
    low = let("descriptor", low + (addressOf(nextPanel) - low) * kPanelStrideUnit);
    step -= kPanelStrideUnit;
    return;
  }
  // Transposed, one instruction never leaves its panel.
  int stride = (isTransposed ? 1 : tile.rows * rowChunks) * kPanelStrideUnit;
  // After a shuffle, ptxas knows that all lanes agree. It then adds up each descriptor in uniform
  // registers, rather than keep dozens of them in the others.
  if (isUniform)
    low = let("descriptor", shuffle(low | stride, 0, kWarpSize));
  else if (tile.terms > 1)
    high |= stride;
  else
    low = let("descriptor", low | stride);
}

Expr SharedOperand::describe(Expr depth, Expr column, int term) const {
  Expr start = isTransposed ? tile.startOf(column, depth) : tile.startOf(depth, column);
  start = start + term * tile.rows * tile.features;
  return emit<mlir::arith::ExtUIOp>(i64(), low + start / tile.chunkFeatures() * step) | high;
}

Fragments SharedOperand::read(Expr depth, Expr column, Expr span, int blocks, bool isSparse) const {
  int perLoad = isSparse ? 1 : 2;
  Fragments b(tile.data.elementType(), blocks / perLoad * kFragment);
  Expr lane = laneIndex(), first = (firstFeature + (isTransposed ? depth : column)) / 8;
  for (Expr n : unrolled("n", blocks / perLoad)) {
    Expr block = span * blocks + n * perLoad;
    Expr row = isTransposed ? column + block * 8 + lane / kBand * 8 + lane % 8
                            : depth + lane % (kBand << isSparse);
    Expr chunk =
        isTransposed ? first + lane / 8 % 2 : first + block + (isSparse ? 0 : lane / kBand);
    if (isTransposed)
      loadMatrices(b.part(n, kFragment), tile.chunkAt(row, chunk));
    else
      emit<kernel::LoadMatricesTransposedOp>(b.part(n, kFragment), tile.chunkAt(row, chunk));
  }
  return b;
}

/// Tensor Cores truncate as they add, so the smallest products go first. Those that are smaller
/// than the last term are left out.
static void forEachTermPair(int leftTerms, int terms, function_ref<void(int, int)> multiply) {
  for (int rank = terms - 1; rank >= 0; --rank)
    for (int left = 0; left <= std::min(rank, leftTerms - 1); ++left)
      multiply(left, rank - left);
}

void mma(RegisterTile sums, const Fragments &a, const Fragments &b) {
  int blocks = sums.columns() / 8;
  for (Expr k : unrolled("k", a.size / kFragment))
    for (Expr n : unrolled("n", blocks)) {
      // Terms meet in fresh sums, which join the others by an addition that rounds.
      RegisterTile product = b.terms > 1 ? RegisterTile("product", 8) : sums.part(n, 8);
      forEachTermPair(a.terms, b.terms, [&](int leftTerm, int rightTerm) {
        Expr left = a.part(k, kFragment).term(leftTerm);
        Expr right = b.part(k * blocks + n, a.pattern.isSet() ? 4 : 2).term(rightTerm);
        if (a.pattern.isSet())
          emit<kernel::MmaSparseOp>(product, left, right, a.pattern, a.selector, b.element);
        else
          emit<kernel::MmaOp>(product, left, right, b.element);
      });
      if (b.terms > 1)
        sums.part(n, 8).addAll(product);
    }
}

void mma(RegisterTile sums, const Fragments &a, const SharedOperand &b, Expr depth, Expr column) {
  forEachTermPair(a.terms, b.tile.terms, [&](int leftTerm, int rightTerm) {
    for (Expr k : unrolled("k", a.size / kFragment)) {
      Fragments left(a.part(k, kFragment).term(leftTerm), a.element);
      if (b.instruction != Instruction::Wgmma) {
        SharedOperand right = b;
        right.tile.data = b.tile.data + rightTerm * b.tile.rows * b.tile.features;
        for (Expr n : unrolled("n", sums.columns() / kBand))
          mma(sums.part(n, kBand), left, right.read(depth + k * kBand, column, n, 2));
      } else if (Expr right = b.describe(depth + k * kBand, column, rightTerm); b.isTransposed) {
        emit<kernel::WgmmaDotsOp>(sums, left, right, sums.columns(), a.element);
      } else {
        emit<kernel::WgmmaOp>(sums, left, right, sums.columns(), a.element);
      }
    }
  });
}

void finishOperand(Instruction instruction, const Fragments &a) {
  if (instruction == Instruction::Wgmma)
    for (int term = 0; term < a.terms; ++term)
      emit<kernel::PinFragmentsOp>(a.term(term), a.size);
}

void startBatch(Instruction instruction, Array sums, Body products) {
  if (instruction != Instruction::Wgmma)
    return products();
  emit<kernel::WgmmaFenceOp>(sums, sums.size);
  products();
  emit<kernel::WgmmaCommitOp>();
}

void awaitBatch(Instruction instruction, Array sums) {
  if (instruction == Instruction::Wgmma)
    emit<kernel::WgmmaWaitOp>(sums, sums.size);
}

RegisterTile multiply(const Fragments &a, const SharedOperand &b, int columns, Expr depth,
                      Expr column) {
  RegisterTile sums("products", columns);
  startBatch(b.instruction, sums, [&] { mma(sums, a, b, depth, column); });
  awaitBatch(b.instruction, sums);
  return sums;
}

} // namespace gnn
