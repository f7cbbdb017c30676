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

/// The features of a factor that a block takes. The last share may reach past its end.
struct Shares {
  Shares(Value factor, int least)
      : size(llvm::alignTo(widthOf(factor), 64) % 128 == 0
                 ? 128
                 : powerOfTwoFor(widthOf(factor), least, 64)),
        count(static_cast<int>(llvm::divideCeilSigned(widthOf(factor), size))),
        width(static_cast<int>(widthOf(factor))) {}

  Expr has(Expr feature) const { return isWithin(feature, width, size); }
  /// Where to read a `run` of features. Past the end, the row's last stand in.
  Expr clamp(Expr feature, int run) const {
    return width % size == 0 ? feature : minimum(feature, width - run);
  }

  int size, count, width;
};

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
    when(thread % 4 == 0 && firstRight == 0 && ofLeft.has(leftFeature),
         [&] { out.write(block, leftFeature, leftSums.sums); });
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
    int piece = alignmentOf(right.width, kQuad);
    for (Expr run : unrolled("run", kTurnRows / rowsAtOnce))
      for (Expr part : unrolled("part", kQuad / piece)) {
        Expr feature = firstRight + thread % (n / kQuad) * kQuad + part * piece;
        rights.part(run, kQuad)
            .part(part, piece)
            .fetch(right.at(clamp(first + thread / (n / kQuad) + run * rowsAtOnce),
                            ofRight.clamp(feature, piece)));
      }
    for (Expr pair : unrolled("pair", lefts.size / 2))
      lefts.part(pair, 2).fetch(
          left.at(clamp(leftRowOf(first, pair)), ofLeft.clamp(leftFeature, 2)));
  }

  void store(const Matrix &partials) const {
    Expr feature = let("first_feature", firstRight + thread % 4 * 2);
    auto write = [&](RegisterTile tile, Expr half) {
      Expr start = let("start", (leftFeature + half) * right.width + feature);
      for (Expr span : unrolled("span", n / 8))
        when(ofLeft.has(leftFeature) && ofRight.has(feature + span * 8), [&] {
          tile.part(span, 8).storeRow(half,
                                      [&](Expr) { return partials.at(block, start + span * 8); });
        });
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
      Array own = floats("own", 2).fetch(left.at(row, ofLeft.clamp(leftFeature, 2)));
      Expr from = let("from", right.at(row));
      for (Expr span : unrolled("span", n / 8)) {
        Array pair = floats("pair", 2).fetch(from + ofRight.clamp(feature + span * 8, 2));
        exact.part(span, 8).addAll([&](Expr i) { return own[i / 2] * pair[i % 2]; });
      }
    }
  }

  OuterOp op;
  Value rowCount, blocks;
  Shares ofLeft, ofRight;
  Matrix left{"left", op.getLeft()}, right{"right", op.getRight()};
  /// The left and right features in a slab, and the right rows that the block reads at once.
  int m = ofLeft.size, n = ofRight.size;
  int rowsAtOnce = m / kBand * kWarpSize * kQuad / n;
  SharedTile staged = SharedTile::allocate("right_terms", f32(), kTurnRows, n, floatTermsOf(op), 2);
  Expr rows = parameter("row_count", rowCount), blockCount = parameter("blocks", blocks);
  Expr thread = threadIndex();
  Expr block = let("block", blockIndex());
  Expr slab = let("slab", slabIndex(ofLeft.count *ofRight.count));
  Expr firstRight = let("first_right", slab % ofRight.count * n);
  Expr leftFeature = let("left_feature", slab / ofRight.count * m + thread / kWarpSize * kBand +
                                             thread % kWarpSize / 4 * 2);
  Expr turns = let("turns", ((rows - 1) / kTurnRows + blockCount - block) / blockCount);
  RegisterTile sums{"sums", n};
  CompensatedSums leftSums{zeros("left_sums", 2)};
  Array lefts = floats("lefts", kTurnRows / 2);
  Array rights = floats("rights", kTurnRows / rowsAtOnce * kQuad);
};

void lowerFloatOuter(ProgramBuilder &program, OuterOp op, int64_t size) {
  Shares left(op.getLeft(), 64), right(op.getRight(), 32);
  int slabs = left.count * right.count, threads = left.size / kBand * kWarpSize;
  // An SM takes as many blocks as its registers allow, to have enough loads in flight.
  int registers = 96 + right.size, perSm = 65536 / (threads * registers);
  // Each block leaves a whole result to add up, so it should have a few turns.
  Value blocks = program.partsOf(op.getLeft(), 4 * kTurnRows,
                                 std::min(Target::of(op).gpu.sms * perSm / slabs, kMostParts));
  Buffer partials = program.allocate(blocks, size);
  Operation *sum = isFused(op->getNextNode()) ? op->getNextNode() : nullptr;
  Buffer leftPartials = sum ? program.allocate(blocks, widthOf(op.getLeft())) : Buffer();
  KernelBuilder kernel(program, "outer", threads,
                       "Sums outer products of " + Twine(widthOf(op.getLeft())) + " by " +
                           Twine(widthOf(op.getRight())) + " features, on Tensor Cores.");
  kernel.function.setMinBlocks(perSm);
  FloatOuter{op, program.rowsOf(op.getLeft()), blocks, left, right}.build(partials, leftPartials);
  kernel.launch(blocks, 1, slabs);
  addPartials(program, {partials, blocks, op});
  if (sum)
    addPartials(program, {leftPartials, blocks, sum->getResult(0)});
}

} // namespace

mlir::LogicalResult lowerOuter(ProgramBuilder &program, OuterOp op) {
  constexpr int64_t kMostElements = 1 << 30;
  int64_t size = op.getType().getNumElements();
  if (size > kMostElements)
    return op.emitOpError("has ") << size << " elements, but at most " << kMostElements
                                  << " are supported";
  if (hasOwnKernel(op)) {
    lowerFloatOuter(program, op, size);
    return mlir::success();
  }
  Value parts = partsForMatrix(program, op.getLeft(), size);
  Buffer partials = program.allocate(parts, size);
  host::OuterOp::create(program.getBuilder(), program.bufferOf(op.getLeft()),
                        program.bufferOf(op.getRight()), partials.data);
  addPartials(program, {partials, parts, op});
  return mlir::success();
}

} // namespace gnn
