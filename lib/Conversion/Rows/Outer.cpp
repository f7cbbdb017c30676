// A weight's gradient: the sum of outer products of two tensors' rows. cuBLASLt makes its partial
// sums, unless the rows are float32 and have a kernel here.

#include "lib/Analysis/Epilogues.h"
#include "lib/Analysis/Schedules.h"
#include "lib/Conversion/Lowerings.h"
#include "lib/Conversion/Tile/Mma.h"
#include "lib/Conversion/Tile/Sums.h"

namespace gnn {
namespace {

/// More would not leave registers for both a turn's products and the sums.
constexpr int kTurnRows = 2 * kBand;
/// The adjacent right features that a thread reads.
constexpr int kQuad = 4;

int shareOf(Value factor) { return widthOf(factor) % 128 == 0 ? 128 : 64; }

/// A block takes 32 rows a turn. Their right factors are split into shared memory, and their left
/// ones straight into fragments, in which a lane's two rows stand for adjacent features.
struct FloatOuter {
  /// With `leftPartials`, also sums the left factor's rows.
  void build(const Buffer &partials, const Buffer &leftPartials) {
    fetchTurn(0);
    for (Expr turn : Loop("turn", 0, turns)) {
      // Two tiles alternate, so one barrier keeps writers off the one that is being read.
      SharedTile tile = staged.copy(turn % 2);
      for (Expr run : unrolled("run", kTurnRows / rowsAtOnce))
        tile.storeSplit(let("row", thread / (n / kQuad) + run * rowsAtOnce),
                        thread % (n / kQuad) * (kQuad / 2), rights.part(run, kQuad));
      Expr first = firstRowOf(turn);
      when(rows < first + kTurnRows, [&] {
        lefts.fill([&](Expr i) { return select(leftRowOf(first, i / 2) < rows, lefts[i], 0); });
      });
      if (leftPartials.data)
        leftSums.addAll([&](Expr half) { return sumLefts(half); }, 2);
      Fragments a = splitLefts();
      exposeToTensorCores(Instruction::Wgmma);
      fetchTurn(turn + 1);
      syncBlock();
      // Tensor Cores truncate as they add, so each turn starts from zero.
      sums.addAll(multiply(a, {tile, SharedOperand::Use::AsGiven, Instruction::Wgmma}, n));
    }
    store({"partials", partials});
    if (!leftPartials.data)
      return;
    Matrix out("left_partials", leftPartials);
    for (int mask : {1, 2})
      leftSums.sums.addAll([&](Expr half) { return shuffleXor(leftSums.sums[half], mask); });
    when(thread % 4 == 0 && firstRight == 0, [&] { out.write(block, leftFeature, leftSums.sums); });
  }

  Expr firstRowOf(Expr turn) const {
    return let("first_row", (turn * blockCount + block) * kTurnRows);
  }
  Expr leftRowOf(Expr first, Expr pair) const {
    return first + thread % 4 * 2 + pair / 2 * 8 + pair % 2;
  }

  /// A register holds one feature of two adjacent rows.
  Fragments splitLefts() const {
    Fragments a(f32(), lefts.size / 2, staged.terms);
    for (Expr j : unrolled("j", a.size))
      a.part(j, 1).split(
          floats("pair", 2).fill([&](Expr i) { return lefts[(j / 2 * 2 + i) * 2 + j % 2]; }));
    return a;
  }

  Expr sumLefts(Expr half) const {
    Expr total = variable("total", lefts[half]);
    for (Expr i : unrolled("i", lefts.size / 2 - 1))
      total.add(0, lefts[i * 2 + 2 + half]);
    return *total;
  }

  void fetchTurn(Expr turn) const {
    auto clamp = [&](Expr row) { return let("row", minimum(row, rows - 1)); };
    Expr first = firstRowOf(turn);
    for (Expr run : unrolled("run", kTurnRows / rowsAtOnce))
      rights.part(run, kQuad)
          .fetch(right.at(clamp(first + thread / (n / kQuad) + run * rowsAtOnce),
                          firstRight + thread % (n / kQuad) * kQuad));
    for (Expr pair : unrolled("pair", lefts.size / 2))
      lefts.part(pair, 2).fetch(left.at(clamp(leftRowOf(first, pair)), leftFeature));
  }

  void store(const Matrix &partials) const {
    Expr feature = let("first_feature", firstRight + thread % 4 * 2);
    auto write = [&](RegisterTile tile, Expr half) {
      Expr start = let("start", (leftFeature + half) * right.width + feature);
      tile.storeRow(half, [&](Expr column) { return partials.at(block, start + column); });
    };
    Array totals = floats("totals", 2);
    for (Expr half : unrolled("half", 2)) {
      totals.store(half, sums.sumInLane(half));
      write(sums, half);
    }
    when(!(isFinite(totals[0]) && isFinite(totals[1])), [&] {
      // Sums that aren't wanted start as NaN, so that they don't keep the loop going.
      RegisterTile exact(floats("exact", sums.size).fill([&](Expr i) {
        return select(isFinite(totals[i / 2 % 2]), number(NAN), 0);
      }));
      redoSums(exact, 0, turns, 1,
               [&](Expr turn) { addExactly(exact, firstRowOf(turn), feature); });
      for (Expr half : unrolled("half", 2))
        when(!isFinite(totals[half]), [&] { write(exact, half); });
    });
  }

  void addExactly(RegisterTile exact, Expr first, Expr feature) const {
    for (Expr row : Loop("row", first, minimum(first + kTurnRows, rows), 1, /*unroll=*/2)) {
      Array own = floats("own", 2).fetch(left.at(row, leftFeature));
      Expr from = let("from", right.at(row, feature));
      for (Expr span : unrolled("span", n / 8)) {
        Array pair = floats("pair", 2).fetch(from + span * 8);
        exact.part(span, 8).addAll([&](Expr i) { return own[i / 2] * pair[i % 2]; });
      }
    }
  }

  OuterOp op;
  Value rowCount, blocks;
  int slabs;
  Matrix left{"left", op.getLeft()}, right{"right", op.getRight()};
  /// The left and right features in a slab, and the right rows that the block reads at once.
  int m = shareOf(op.getLeft());
  int n = shareOf(op.getRight());
  int rowsAtOnce = m / kBand * kWarpSize * kQuad / n;
  SharedTile staged = SharedTile::allocate("right_terms", f32(), kTurnRows, n, floatTermsOf(op), 2);
  Expr rows = parameter("row_count", rowCount), blockCount = parameter("blocks", blocks);
  Expr thread = threadIndex();
  Expr block = let("block", blockIndex());
  Expr slab = let("slab", slabIndex(slabs));
  Expr firstRight = let("first_right", slab % (right.width / n) * n);
  Expr leftFeature = let("left_feature", slab / (right.width / n) * m + thread / kWarpSize * kBand +
                                             thread % kWarpSize / 4 * 2);
  Expr turns = let("turns", ((rows - 1) / kTurnRows + blockCount - block) / blockCount);
  RegisterTile sums{"sums", n};
  CompensatedSums leftSums{zeros("left_sums", 2)};
  Array lefts = floats("lefts", kTurnRows / 2);
  Array rights = floats("rights", kTurnRows / rowsAtOnce * kQuad);
};

void lowerFloatOuter(ProgramBuilder &program, OuterOp op, int64_t size) {
  // Each block leaves a whole result to add up, so it should have a few turns.
  auto slabs = static_cast<int>(size / shareOf(op.getLeft()) / shareOf(op.getRight()));
  Value blocks = program.partsOf(op.getLeft(), 4 * kTurnRows, Target::of(op).gpu.sms / slabs);
  Buffer partials = program.allocate(blocks, size);
  Operation *sum = isFused(op->getNextNode()) ? op->getNextNode() : nullptr;
  Buffer leftPartials = sum ? program.allocate(blocks, widthOf(op.getLeft())) : Buffer();
  KernelBuilder kernel(program, "outer", shareOf(op.getLeft()) / kBand * kWarpSize,
                       "Sums outer products of " + Twine(widthOf(op.getLeft())) + " by " +
                           Twine(widthOf(op.getRight())) + " features, on Tensor Cores.");
  kernel.function.setMinBlocks(1);
  FloatOuter{op, program.rowsOf(op.getLeft()), blocks, slabs}.build(partials, leftPartials);
  kernel.launch(blocks, 1, slabs);
  addPartials(program, {partials, blocks, op});
  if (sum)
    addPartials(program, {leftPartials, blocks, sum->getResult(0)});
}

} // namespace

mlir::LogicalResult lowerOuter(ProgramBuilder &program, OuterOp op) {
  // Short parts keep a GPU busy and each running sum accurate, but every part is a whole result.
  constexpr int kRowsPerPart = 512;
  constexpr int64_t kPartialElements = 1 << 23, kMostElements = 1 << 30;
  int64_t size = op.getType().getNumElements();
  if (size > kMostElements)
    return op.emitOpError("has ") << size << " elements, but at most " << kMostElements
                                  << " are supported";
  if (hasOwnKernel(op)) {
    lowerFloatOuter(program, op, size);
    return mlir::success();
  }
  auto most = static_cast<int>(std::clamp<int64_t>(kPartialElements / size, 1, kMostParts));
  Value parts = program.partsOf(op.getLeft(), kRowsPerPart, most);
  Buffer partials = program.allocate(parts, size);
  host::OuterOp::create(program.getBuilder(), program.bufferOf(op.getLeft()),
                        program.bufferOf(op.getRight()), partials.data);
  addPartials(program, {partials, parts, op});
  return mlir::success();
}

} // namespace gnn
