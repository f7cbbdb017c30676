// A product of f32 features on Tensor Cores, as six products of bf16 terms.
//
// Each block splits the weight into shared memory once, and its warpgroups then take 64 rows at a
// time. A lane reads and writes four adjacent features, and the weight is laid out to match.

#include "lib/Analysis/Schedules.h"
#include "lib/Conversion/FusedOps.h"
#include "lib/Conversion/Lowerings.h"
#include "lib/Conversion/TermProducts.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace gnn {
namespace {

/// A warpgroup keeps its rows' terms, their sums and its next rows in registers: half an SM's.
constexpr int kGroups = 2;
constexpr int kGroupThreads = 4 * kWarpSize;
constexpr int kGroupRows = 4 * kBand;
/// A panel of the weight has 64 columns: 32 words, swizzled over 128 bytes.
constexpr int kPanelWords = 32;
constexpr int kRun = 4;

class FloatProduct {
public:
  FloatProduct(KernelBuilder &kernel, CombineOp op)
      : kernel(kernel), op(op), fused(kernel, op),
        features{kernel.tensor("features", op.getFeatures()), widthOf(op.getFeatures())},
        weight(kernel.tensor("weight", op.getWeight())), outputs(widthOf(op)),
        n(powerOfTwoFor(outputs, kBand, 128)), steps(static_cast<int>(features.width / kBand)),
        terms(floatTermsOf(op)),
        staged(kernel.shared("weight_terms", kernel.i32(), terms * termWords(), 1024)),
        thread(kernel.let("thread", kernel.call<kernel::ThreadIndexOp>())),
        firstOutput(
            kernel.let("first_output", slabs() > 1 ? kernel.call<kernel::SlabIndexOp>() * n : 0)) {}

  void build() {
    ProgramBuilder &program = kernel.getProgram();
    Value blocks = program.partsOf(op, kGroups * kGroupRows, Target::of(op).gpu.sms / slabs());
    Expr rows = kernel.parameter("row_count", program.rowsOf(op));
    Expr firstGroup = kernel.let("first_group", kernel.call<kernel::BlockIndexOp>() * kGroups);
    Expr group = kernel.let("group", firstGroup + thread / kGroupThreads);
    Expr groups = kernel.let("groups", kernel.parameter("blocks", blocks) * kGroups);
    Expr tiles = (rows - 1) / kGroupRows;
    // The same for the whole block, or ptxas would start each wgmma only after the last.
    Expr turns = kernel.let("turns", (tiles + groups - firstGroup) / groups);
    Expr band = thread % kGroupThreads / kWarpSize * kBand;
    Expr ownRow = kernel.let("own_row", band + thread % kWarpSize / 4);
    auto rowIn = [&](Expr turn) {
      return kernel.let("upper_row", (turn * groups + group) * kGroupRows + ownRow);
    };
    Expr values = kernel.array("values", kernel.f32(), 2 * steps * kRun);
    fetchRows(values, rowIn(0), rows);
    stageWeight();
    kernel.loop("turn", 0, turns, 1, /*unroll=*/1, [&](Expr turn) {
      Expr fragments = splitRows(values);
      fetchRows(values, rowIn(turn + 1), rows);
      Expr sums = multiply(fragments);
      store(rowIn(turn), rows, sums);
    });
    kernel.launch(blocks, 1, slabs());
  }

private:
  int slabs() const { return static_cast<int>(llvm::divideCeilSigned(outputs, n)); }
  int termWords() const { return n * steps * kBand / 2; }

  /// The feature, among 16, that a fragment's column `2 * pair` stands for.
  static Expr featureOfPair(Expr pair) {
    Expr run = pair % 4 * kRun;
    return run + pair / 4 % 2 * 2;
  }

  Expr weightAt(Expr output, Expr input) {
    output = outputs % n == 0 ? output : minimum(output, outputs - 1);
    return weight[op.getTransposed() ? input * outputs + output : output * features.width + input];
  }

  void stageWeight() {
    kernel.comment("The weight's terms, with each output's columns side by side.");
    int pairs = steps * kBand / 2;
    kernel.loop("word", thread, termWords(), kGroups * kGroupThreads, /*unroll=*/8, [&](Expr word) {
      Expr column = kernel.let("column", op.getTransposed() ? word % n : word / pairs);
      Expr pair = kernel.let("pair", op.getTransposed() ? word / n : word % pairs);
      Expr output = firstOutput + column / kBand * kBand;
      output = output + featureOfPair(column / 2);
      output = kernel.let("output", output + column % 2);
      Expr input = pair / 8 * kBand;
      input = kernel.let("input", input + featureOfPair(pair));
      Expr values = kernel.array("values", kernel.f32(), 2);
      kernel.unrolled("i", 2, [&](Expr i) { values.store(i, weightAt(output, input + i)); });
      Expr start = (pair / kPanelWords * n + column) * kPanelWords;
      Expr within = pair % kPanelWords;
      Expr place = kernel.let("place", start + (within ^ column % 8 * 4));
      kernel.unrolled("term", terms, [&](Expr term) {
        Expr index = term * termWords() + place;
        staged.store(index, kernel.call<kernel::PeelOp>(values));
      });
    });
    kernel.create<kernel::FenceAsyncProxyOp>();
    kernel.create<kernel::SyncBlockOp>();
  }

  void fetchRows(Expr values, Expr upperRow, Expr rows) {
    kernel.unrolled("half", 2, [&](Expr half) {
      Expr row = minimum(upperRow + half * 8, rows - 1);
      Expr from = kernel.let("from", features.at(row, thread % 4 * kRun));
      kernel.unrolled("k", steps, [&](Expr step) {
        Expr to = values + (step * 2 + half) * kRun;
        kernel.fetch(to, from + step * kBand, kRun);
      });
    });
  }

  /// An A fragment for each term and step.
  Expr splitRows(Expr values) {
    Expr fragments = kernel.array("a", kernel.i32(), terms * steps * 4);
    kernel.unrolled("j", terms * steps * 4, [&](Expr j) {
      Expr half = j / 4 % steps * 2;
      half = (half + j % 2) * kRun;
      fragments.store(j, kernel.call<kernel::PeelOp>(values + (half + j / 2 % 2 * 2)));
    });
    return fragments;
  }

  Expr multiply(Expr fragments) {
    Expr sums = kernel.array("sums", kernel.f32(), n / 2, /*zeroed=*/true);
    auto wordsTo = [&](Expr step) {
      Expr panel = step / 4 * (Expr(n) * kPanelWords);
      return panel + step % 4 * 8;
    };
    TermProducts{n, steps, terms, termWords()}.multiply<kernel::WgmmaDotsOp>(
        kernel, sums, fragments, staged, wordsTo);
    return sums;
  }

  void store(Expr upperRow, Expr rows, Expr sums) {
    Expr firstFeature = kernel.let("first_feature", firstOutput + thread % 4 * kRun);
    kernel.unrolled("half", 2, [&](Expr half) {
      Expr row = kernel.let("row", upperRow + half * 8);
      auto sumOf = [&](Expr span, Expr i) {
        Expr block = span * 2;
        block = (block + i / 2) * 4;
        block = block + half * 2;
        return sums[block + i % 2];
      };
      auto finish = [&](Expr span, Elements elements) {
        Expr feature = kernel.let("feature", firstFeature + span * kBand);
        kernel.when(isWithin(feature, outputs, n),
                    [&] { fused.finish(row, feature, kRun, elements); });
      };
      kernel.when(row < rows, [&] {
        Expr total = kernel.variable("total", kernel.number(APFloat(0.0F)));
        kernel.unrolled("i", n / 4, [&](Expr i) { total.add(0, sumOf(i / kRun, i % kRun)); });
        kernel.when(
            kernel.call<math::IsFiniteOp>(total[0]),
            [&] {
              kernel.unrolled("span", n / kBand, [&](Expr span) {
                finish(span, [&](Expr i) { return sumOf(span, i); });
              });
            },
            [&] {
              kernel.comment("An infinity's smaller terms are NaN, so this is done again.");
              kernel.loop("span", 0, n / kBand, 1, /*unroll=*/1, [&](Expr span) {
                Expr exact = multiplyExactly(row, firstFeature + span * kBand);
                finish(span, [&](Expr i) { return exact[i]; });
              });
            });
      });
    });
  }

  Expr multiplyExactly(Expr row, Expr feature) {
    Expr exact = kernel.array("exact", kernel.f32(), kRun, /*zeroed=*/true);
    loopUntilAllNaN(kernel, "first_input", 0, features.width, kRun, exact, kRun, [&](Expr first) {
      kernel.unrolled("k", kRun, [&](Expr k) {
        Expr input = kernel.let("input", first + k);
        Expr value = kernel.let("value", features.at(row, input)[0]);
        kernel.unrolled("i", kRun,
                        [&](Expr i) { exact.add(i, value * weightAt(feature + i, input)); });
      });
    });
    return exact;
  }

  KernelBuilder &kernel;
  CombineOp op;
  FusedOps fused;
  Matrix features;
  Expr weight;
  int64_t outputs;
  /// The outputs in a slab, and the instructions along a row.
  int n;
  int steps;
  int terms;
  Expr staged;
  Expr thread;
  Expr firstOutput;
};

} // namespace

void lowerFloatProduct(ProgramBuilder &program, CombineOp op) {
  KernelBuilder kernel(program, "product", kGroups * kGroupThreads,
                       llvm::formatv("Multiplies {0} features into {1}, on Tensor Cores.",
                                     widthOf(op.getFeatures()), widthOf(op)));
  kernel.getKernel().setMinBlocks(1);
  FloatProduct(kernel, op).build();
}

} // namespace gnn
