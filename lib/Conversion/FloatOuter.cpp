// The gradient of an f32 weight on Tensor Cores, as six products of bf16 terms.
//
// A block takes 32 rows at a time. Their right factors are split into shared memory, and their left
// ones straight into A fragments, in which a lane's two rows stand for adjacent features.

#include "lib/Analysis/Epilogues.h"
#include "lib/Analysis/Schedules.h"
#include "lib/Conversion/Lowerings.h"
#include "lib/Conversion/Rows.h"
#include "lib/Conversion/TermProducts.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace gnn {
namespace {

/// More would not leave registers for both the turn's products and the sums.
constexpr int kSteps = 2;
constexpr int kTurnRows = kSteps * kBand;
/// Each block leaves a whole result to add up, so it should have a few turns.
constexpr int kFewestRows = 4 * kTurnRows;
/// The left features that a lane holds in a turn.
constexpr int kLeftValues = kTurnRows * kBand / kWarpSize;
/// A panel has 64 right features: 32 words, swizzled over 128 bytes.
constexpr int kPanelFeatures = 64;
constexpr int kPanelWords = kPanelFeatures / 2;
constexpr int kRun = 4;

int shareOf(Value factor) { return widthOf(factor) % 128 == 0 ? 128 : 64; }

class FloatOuter {
public:
  FloatOuter(KernelBuilder &kernel, OuterOp op, Value blocks)
      : kernel(kernel), op(op), blocks(blocks),
        left{kernel.tensor("left", op.getLeft()), widthOf(op.getLeft())},
        right{kernel.tensor("right", op.getRight()), widthOf(op.getRight())},
        m(shareOf(op.getLeft())), n(shareOf(op.getRight())), terms(floatTermsOf(op)),
        staged(kernel.shared("right_terms", kernel.i32(), 2 * terms * termWords(), 1024)),
        rows(kernel.parameter("row_count", kernel.getProgram().rowsOf(op.getLeft()))),
        blockCount(kernel.parameter("blocks", blocks)),
        thread(kernel.let("thread", kernel.call<kernel::ThreadIndexOp>())),
        block(kernel.let("block", kernel.call<kernel::BlockIndexOp>())) {}

  static int threadsFor(OuterOp op) { return shareOf(op.getLeft()) / kBand * kWarpSize; }
  static int slabsFor(OuterOp op) {
    return static_cast<int>(op.getType().getNumElements() / shareOf(op.getLeft()) /
                            shareOf(op.getRight()));
  }

  /// With `leftPartials`, also sums the left factor's rows.
  void build(Value partials, Value leftPartials) {
    locate();
    Expr sums = kernel.array("sums", kernel.f32(), n / 2, /*zeroed=*/true);
    Expr leftSums = kernel.array("left_sums", kernel.f32(), 2, /*zeroed=*/true);
    Expr errors = kernel.array("errors", kernel.f32(), 2, /*zeroed=*/true);
    Expr leftValues = kernel.array("left_values", kernel.f32(), kLeftValues);
    Expr rightValues = kernel.array("right_values", kernel.f32(), rightRuns() * kRun);
    fetchTurn(leftValues, rightValues, 0);
    kernel.loop("turn", 0, turns, 1, /*unroll=*/1, [&](Expr turn) {
      // Two stages take turns, so one barrier keeps writers off the one that is being read.
      Expr stage = kernel.let("stage", staged + turn % 2 * (Expr(terms) * termWords()));
      stageRight(stage, rightValues);
      clearPastEnd(leftValues, turn);
      if (leftPartials)
        addLeft(leftSums, errors, leftValues);
      Expr fragments = splitLeft(leftValues);
      kernel.create<kernel::FenceAsyncProxyOp>();
      fetchTurn(leftValues, rightValues, turn + 1);
      kernel.create<kernel::SyncBlockOp>();
      Expr products = multiply(fragments, stage);
      kernel.unrolled("i", n / 2, [&](Expr i) { sums.add(i, products[i]); });
    });
    store(sums, {kernel.parameter("partials", partials), op.getType().getNumElements()});
    if (leftPartials)
      storeLeft(leftSums, {kernel.parameter("left_partials", leftPartials), left.width});
    kernel.launch(blocks, 1, slabsFor(op));
  }

private:
  int termWords() const { return kTurnRows * n / 2; }
  /// The rows that the block reads of the right factor at once, and how often it does in a turn.
  int rowsAtOnce() const { return threadsFor(op) * kRun / n; }
  int rightRuns() const { return kTurnRows / rowsAtOnce(); }
  Expr firstRowOf(Expr turn) const { return (turn * blockCount + block) * kTurnRows; }

  void locate() {
    Expr slab = slabsFor(op) > 1 ? kernel.let("slab", kernel.call<kernel::SlabIndexOp>()) : 0;
    int64_t rightSlabs = right.width / n;
    firstRight = kernel.let("first_right", slab % rightSlabs * n);
    Expr band = slab / rightSlabs * m;
    band = band + thread / kWarpSize * kBand;
    leftFeature = kernel.let("left_feature", band + thread % kWarpSize / 4 * 2);
    Expr tiles = (rows - 1) / kTurnRows;
    turns = kernel.let("turns", (tiles + blockCount - block) / blockCount);
  }

  Expr leftRowOf(Expr first, Expr pair) const {
    Expr row = first + thread % 4 * 2;
    row = row + pair / 2 * 8;
    return row + pair % 2;
  }

  void fetchTurn(Expr leftValues, Expr rightValues, Expr turn) {
    auto fetch = [&](Expr to, const Matrix &factor, Expr row, Expr feature, int count) {
      kernel.fetch(to, factor.at(kernel.let("row", minimum(row, rows - 1)), feature), count);
    };
    Expr first = kernel.let("first_row", firstRowOf(turn));
    kernel.unrolled("run", rightRuns(), [&](Expr run) {
      Expr to = rightValues + run * kRun;
      Expr row = first + thread / (n / kRun);
      row = row + run * rowsAtOnce();
      fetch(to, right, row, firstRight + thread % (n / kRun) * kRun, kRun);
    });
    kernel.unrolled("pair", kLeftValues / 2, [&](Expr pair) {
      Expr to = leftValues + pair * 2;
      fetch(to, left, leftRowOf(first, pair), leftFeature, 2);
    });
  }

  void clearPastEnd(Expr leftValues, Expr turn) {
    Expr first = kernel.let("first_row", firstRowOf(turn));
    kernel.when(rows < first + kTurnRows, [&] {
      kernel.unrolled("i", kLeftValues, [&](Expr i) {
        Expr isRow = leftRowOf(first, i / 2) < rows;
        leftValues.store(i, select(isRow, leftValues[i], 0));
      });
    });
  }

  void stageRight(Expr stage, Expr values) {
    Expr word = kernel.let("word", thread % (n / kRun) * (kRun / 2));
    kernel.unrolled("run", rightRuns(), [&](Expr run) {
      Expr row = thread / (n / kRun);
      row = kernel.let("row", row + run * rowsAtOnce());
      Expr start = (word / kPanelWords * kTurnRows + row) * kPanelWords;
      Expr within = word % kPanelWords;
      Expr place = kernel.let("place", start + (within ^ row % 8 * 4));
      kernel.unrolled("term", terms, [&](Expr term) {
        Expr words = kernel.array("words", kernel.i32(), kRun / 2);
        kernel.unrolled("i", kRun / 2, [&](Expr i) {
          Expr pair = values + run * kRun;
          words.store(i, kernel.call<kernel::PeelOp>(pair + i * 2));
        });
        kernel.copy(stage + (term * termWords() + place), words, kRun / 2, kRun / 2);
      });
    });
  }

  void addLeft(Expr sums, Expr errors, Expr values) {
    kernel.unrolled("half", 2, [&](Expr half) {
      Expr total = kernel.variable("total", values[half]);
      kernel.unrolled("i", kLeftValues / 2 - 1,
                      [&](Expr i) { total.add(0, values[i * 2 + 2 + half]); });
      addCompensated(kernel, sums, errors, half, total[0]);
    });
  }

  /// An A fragment for each term and step. A register holds one feature of two adjacent rows.
  Expr splitLeft(Expr values) {
    Expr fragments = kernel.array("a", kernel.i32(), terms * kSteps * 4);
    kernel.unrolled("j", kSteps * 4, [&](Expr j) {
      Expr pair = kernel.array("pair", kernel.f32(), 2);
      kernel.unrolled("i", 2, [&](Expr i) {
        Expr row = j / 2 * 2 + i;
        row = row * 2;
        pair.store(i, values[row + j % 2]);
      });
      kernel.unrolled("term", terms, [&](Expr term) {
        Expr index = term * (Expr(kSteps) * 4) + j;
        fragments.store(index, kernel.call<kernel::PeelOp>(pair));
      });
    });
    return fragments;
  }

  /// Tensor Cores truncate as they add, so each turn starts from zero.
  Expr multiply(Expr fragments, Expr stage) {
    constexpr int64_t kPanelStride = int64_t{kTurnRows} * kPanelWords / 4;
    Expr products = kernel.array("products", kernel.f32(), n / 2, /*zeroed=*/true);
    auto wordsTo = [](Expr step) { return step * (Expr(kBand) * kPanelWords); };
    TermProducts{n, kSteps, terms, termWords(), kPanelStride}.multiply<kernel::WgmmaOp>(
        kernel, products, fragments, stage, wordsTo);
    return products;
  }

  /// A lane's sums are for two left features, each with two adjacent right ones in every span of 8.
  static Expr pairOf(Expr sums, Expr half, Expr span) {
    Expr pair = sums + span * 4;
    return pair + half * 2;
  }

  void store(Expr sums, const Matrix &partials) {
    Expr firstFeature = kernel.let("first_feature", firstRight + thread % 4 * 2);
    auto write = [&](Expr from, Expr half) {
      Expr start = kernel.let("start", (leftFeature + half) * right.width + firstFeature);
      kernel.unrolled("span", n / 8, [&](Expr span) {
        Expr pair = pairOf(from, half, span);
        partials.write(kernel, block, start + span * 8, pair, 2);
      });
    };
    Expr totals = kernel.array("totals", kernel.f32(), 2, /*zeroed=*/true);
    kernel.unrolled("half", 2, [&](Expr half) {
      kernel.unrolled("span", n / 8, [&](Expr span) {
        Expr pair = pairOf(sums, half, span);
        kernel.unrolled("i", 2, [&](Expr i) { totals.add(half, pair[i]); });
      });
      write(sums, half);
    });
    auto isRight = [&](Expr half) { return kernel.call<math::IsFiniteOp>(totals[half]); };
    Expr isUpperRight = isRight(0);
    kernel.when(both(isUpperRight, isRight(1)) ^ 1, [&] {
      kernel.comment("An infinity's smaller terms are NaN, so this is done again.");
      // Sums that aren't wanted start as NaN, so that they don't keep the loop going.
      Expr exact = kernel.array("exact", kernel.f32(), n / 2);
      kernel.unrolled("i", n / 2, [&](Expr i) {
        Expr isUnwanted = isRight(i / 2 % 2);
        exact.store(i, select(isUnwanted, kernel.number(APFloat(NAN)), 0));
      });
      addExactly(exact, firstFeature);
      kernel.unrolled("half", 2, [&](Expr half) {
        kernel.when(isRight(half) ^ 1, [&] { write(exact, half); });
      });
    });
  }

  /// Adds all of a lane's products on CUDA cores, in one pass over the block's rows.
  void addExactly(Expr sums, Expr firstFeature) {
    loopUntilAllNaN(kernel, "turn", 0, turns, 1, sums, n / 2, [&](Expr turn) {
      Expr first = kernel.let("first_row", firstRowOf(turn));
      kernel.loop("row", first, minimum(first + kTurnRows, rows), 1, /*unroll=*/2, [&](Expr row) {
        Expr lefts = kernel.array("lefts", kernel.f32(), 2);
        kernel.fetch(lefts, left.at(row, leftFeature), 2);
        Expr from = kernel.let("from", right.at(row, firstFeature));
        kernel.unrolled("span", n / 8, [&](Expr span) {
          Expr rights = kernel.array("rights", kernel.f32(), 2);
          kernel.fetch(rights, from + span * 8, 2);
          kernel.unrolled("i", 4, [&](Expr i) {
            Expr value = lefts[i / 2];
            Expr product = value * rights[i % 2];
            sums.add(span * 4 + i, product);
          });
        });
      });
    });
  }

  void storeLeft(Expr sums, const Matrix &partials) {
    for (int mask : {1, 2})
      kernel.unrolled("half", 2, [&](Expr half) {
        sums.add(half, kernel.call<kernel::ShuffleXorOp>(kernel.f32(), sums[half], Expr(mask)));
      });
    Expr isFirstLane = isZero(thread % 4);
    kernel.when(both(isFirstLane, isZero(firstRight)),
                [&] { partials.write(kernel, block, leftFeature, sums, 2); });
  }

  KernelBuilder &kernel;
  OuterOp op;
  Value blocks;
  Matrix left;
  Matrix right;
  /// The left and right features in a slab.
  int m;
  int n;
  int terms;
  Expr staged;
  Expr rows;
  Expr blockCount;
  Expr thread;
  Expr block;
  Expr firstRight;
  Expr leftFeature;
  Expr turns;
};

} // namespace

void lowerFloatOuter(ProgramBuilder &program, OuterOp op) {
  Type f32 = program.getBuilder().getF32Type();
  Value blocks =
      program.partsOf(op.getLeft(), kFewestRows, Target::of(op).gpu.sms / FloatOuter::slabsFor(op));
  Value partials = program.allocate(blocks, op.getType().getNumElements(), f32);
  Operation *sum = isFused(op->getNextNode()) ? op->getNextNode() : nullptr;
  Value leftPartials = sum ? program.allocate(blocks, widthOf(op.getLeft()), f32) : nullptr;
  KernelBuilder kernel(program, "outer", FloatOuter::threadsFor(op),
                       llvm::formatv("Sums outer products of {0} by {1} features, on Tensor Cores.",
                                     widthOf(op.getLeft()), widthOf(op.getRight())));
  kernel.getKernel().setMinBlocks(1);
  FloatOuter(kernel, op, blocks).build(partials, leftPartials);
  addPartials(program, {partials, blocks, op});
  if (sum)
    addPartials(program, {leftPartials, blocks, sum->getResult(0)});
}

} // namespace gnn
