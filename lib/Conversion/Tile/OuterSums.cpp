#include "lib/Conversion/Tile/OuterSums.h"

#include "lib/Analysis/Schedules.h"

namespace gnn {

Shares::Shares(Value factor, int least)
    : factor(factor), width(static_cast<int>(widthOf(factor))),
      size(llvm::alignTo(width, 64) % 128 == 0 ? 128 : powerOfTwoFor(width, least, 64)),
      count(llvm::divideCeilSigned(width, size)) {}

OuterSums::OuterSums(const Shares &left, const Shares &right, int floatTerms, bool sumsLefts)
    : left(left), right(right),
      // Two tiles alternate, so one barrier keeps writers off the one that is being read.
      tiles(SharedTile::allocate("right_terms", rightRows.element(), kTurnRows, right.size,
                                 rightRows.element().isF32() ? floatTerms : 1, 2)) {
  if (!sumsLefts)
    return;
  leftSums.emplace(zeros("left_sums", 2));
  stagedLefts = floats("staged_lefts", 2);
}

void OuterSums::prefetch(const Turn &turn) const {
  auto bring = [&](const Matrix &from, const Shares &shares, Expr first, Expr row) {
    int line = Matrix::kLineBytes / bytesOf(from.element()),
        step = blockThreads() / kWarpSize * line;
    for (Expr round : unrolled("round", llvm::divideCeilSigned(shares.size, step))) {
      Expr offset = round * step + thread / kWarpSize * line;
      when(isWithin(offset, shares.size, step) && shares.has(first + offset),
           [&] { emit<kernel::PrefetchOp>(from.gatherAt(row, first + offset)); });
    }
  };
  when(*turn.count > 0, [&] {
    bring(leftRows, left, firstLeft, turn.rows[0]);
    bring(rightRows, right, firstRight, turn.rows[1]);
  });
}

void OuterSums::fetch(const Turn &turn) const {
  auto read = [&](const Matrix &from, const Shares &shares, Expr row, Expr feature, Array to) {
    int piece = alignmentOf(from.width, to.size);
    for (Expr part : unrolled("part", to.size / piece))
      to.part(part, piece)
          .fetchAhead(from.gatherAt(row, shares.clamp(feature + part * piece, piece)));
  };
  fetchedCount.set(*turn.count);
  when(*turn.count > 0, [&] {
    for (Expr run : unrolled("run", rights.size / kQuad))
      read(rightRows, right, let("right_row", shuffle(turn.rows[1], rightRowOf(run), kWarpSize)),
           firstRight + thread % (right.size / kQuad) * kQuad, rights.part(run, kQuad));
    for (Expr pair : unrolled("pair", lefts.size / 2))
      read(leftRows, left, let("left_row", shuffle(turn.rows[0], leftRowOf(pair), kWarpSize)),
           leftFeature, lefts.part(pair, 2));
  });
}

void OuterSums::clearMissing() const {
  when(*fetchedCount < kTurnRows, [&] {
    for (Expr run : unrolled("run", rights.size / kQuad))
      when(rightRowOf(run) >= *fetchedCount, [&] { rights.part(run, kQuad).setAll(number(0)); });
    for (Expr pair : unrolled("pair", lefts.size / 2))
      when(leftRowOf(pair) >= *fetchedCount, [&] { lefts.part(pair, 2).setAll(number(0)); });
  });
}

Fragments OuterSums::stage(const SharedTile &tile) const {
  auto toOperand = [&](int count, Elements values) {
    return Fragments::of(leftRows.element(), tiles.terms, floats("values", count).fill(values));
  };
  for (Expr run : unrolled("run", rights.size / kQuad))
    tile.store(let("row", rightRowOf(run)), thread % (right.size / kQuad) * (kQuad / 2),
               toOperand(kQuad, rights.part(run, kQuad)));
  if (leftSums)
    for (Expr half : unrolled("half", 2)) {
      Expr total = variable("total", lefts(half));
      for (Expr i : unrolled("i", lefts.size / 2 - 1))
        total.add(0, lefts(i * 2 + 2 + half));
      stagedLefts.store(half, *total);
    }
  // A register holds one feature of two adjacent rows.
  return toOperand(lefts.size, [&](Expr i) { return lefts((i / 4 * 2 + i % 2) * 2 + i / 2 % 2); });
}

void OuterSums::forEachTurn(Expr turns, function_ref<void(Expr, const Turn &)> lookUp,
                            function_ref<void(Expr)> finish) const {
  // The counts, rows, fragments and tiles each have two sides, which alternate. To copy one side to
  // the other would wait for the load or the product that uses it.
  Array counts = words("counts", 2), rows = words("rows", 4).setAll(integer(0));
  auto turnAt = [&](Expr side) { return Turn{counts + side, rows.part(side, 2)}; };
  auto advance = [&](Expr turn, Expr side) {
    fetch(turnAt(side));
    prefetch(turnAt(1 - side));
    lookUp(turn + 2, turnAt(side));
  };
  for (Expr side : unrolled("side", 2))
    lookUp(side, turnAt(side));
  advance(0, 0);
  Fragments both(leftRows.element(), lefts.size, tiles.terms);
  auto prepare = [&](Expr turn, Expr side) {
    clearMissing();
    Fragments staged = stage(tiles.copy(side));
    for (int term = 0; term < staged.terms; ++term)
      both.part(side, staged.size).term(term).fill([&](Expr i) { return staged.term(term)[i]; });
    exposeToTensorCores(instruction);
    advance(turn + 1, 1 - side);
  };
  auto takeTurn = [&](Expr turn, Expr side) {
    if (leftSums)
      for (Expr half : unrolled("half", 2))
        leftSums->add(half, stagedLefts[half]);
    syncBlock();
    Fragments a = both.part(side, both.size / 2);
    finishOperand(instruction, a);
    // Tensor Cores truncate as they add, so each turn starts from zero.
    RegisterTile products("products", right.size);
    SharedOperand b(tiles.copy(side), SharedOperand::Use::AsGiven, instruction);
    startBatch(instruction, products, [&] { mma(products, a, b); });
    prepare(turn + 1, 1 - side);
    awaitBatch(instruction, products);
    sums.addAll(products);
    if (finish)
      finish(turn);
  };
  prepare(0, 0);
  for (Expr first : Loop("first_turn", 0, turns, 2))
    for (Expr side : unrolled("side", 2))
      when(first + side < turns, [&] { takeTurn(let("turn", first + side), side); });
}

void OuterSums::store(Expr matrix, int blocks) const {
  int height = left.width / blocks, width = right.width / blocks, run = alignmentOf(width, 2);
  Expr to = let("to", matrix);
  for (Expr half : unrolled("half", 2))
    for (Expr piece : unrolled("piece", sums.size / 2 / run)) {
      Expr row = leftFeature + half, j = piece * run;
      Expr column = let("column", firstRight + thread % 4 * 2 + j / 2 * 8 + j % 2);
      when(left.has(row) && right.has(column) && (blocks == 1 ? 1 : row / height == column / width),
           [&] {
             Array(sums + RegisterTile::indexOf(half, j), run)
                 .storeTo(to + (row * width + (blocks == 1 ? column : column % width)));
           });
    }
}

void OuterSums::storeLefts(Expr row) const {
  for (int mask : {1, 2})
    leftSums->sums.addAll([&](Expr half) { return shuffleXor(leftSums->sums[half], mask); });
  for (Expr half : unrolled("half", 2))
    when(thread % 4 == 0 && firstRight == 0 && left.has(leftFeature + half),
         [&] { row.store(leftFeature + half, leftSums->sums[half]); });
}

void OuterSums::clear() const {
  sums.setAll(number(0));
  if (leftSums)
    for (Array each : {leftSums->sums, leftSums->errors})
      each.setAll(number(0));
}

} // namespace gnn
