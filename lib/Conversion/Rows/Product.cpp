// Rows times a weight. cuBLASLt does that, unless the rows are float32 and have a kernel here.

#include "lib/Analysis/Epilogues.h"
#include "lib/Analysis/Schedules.h"
#include "lib/Conversion/Edges/Lanes.h"
#include "lib/Conversion/Lowerings.h"
#include "lib/Conversion/Output/FusedOps.h"
#include "lib/Conversion/Tile/Sums.h"

#include "llvm/ADT/SmallVectorExtras.h"

namespace gnn {
namespace {

/// A warpgroup keeps its rows' terms, their sums and its next rows in registers: half an SM's.
constexpr int kGroups = 2;
/// The adjacent features that a lane reads and writes. The weight is permuted to match.
constexpr int kRun = 4;

/// `op`, and the products that its kernel adds to it.
SmallVector<CombineOp> findProducts(CombineOp op) {
  SmallVector<CombineOp> products{op};
  for (Operation *next : llvm::make_filter_range(getFusedOps(op), llvm::IsaPred<CombineOp>))
    products.push_back(cast<CombineOp>(next));
  return products;
}

/// Each block splits the weight into shared memory once. Its warpgroups then take 64 rows a turn.
/// Products that are added up are one, of their features and weights side by side.
struct FloatProduct {
  void build(KernelBuilder &kernel) {
    // The last product stands for the sum of all.
    for (CombineOp product : llvm::drop_end(products))
      fused.held[product] = [](Expr) { return number(-0.0); };
    Value blocks = kernel.program.partsOf(op, kGroups * kGroupRows, Target::of(op).gpu.sms / slabs);
    rows = parameter("row_count", kernel.program.rowsOf(op));
    Expr firstGroup = let("first_group", blockIndex() * kGroups);
    Expr group = let("group", firstGroup + thread / kGroupThreads);
    Expr groups = let("groups", parameter("blocks", blocks) * kGroups);
    // The same for the whole block, or ptxas would start each wgmma only after the last.
    Expr turns = let("turns", ((rows - 1) / kGroupRows + groups - firstGroup) / groups);
    Expr ownRow =
        let("own_row", thread % kGroupThreads / kWarpSize * kBand + thread % kWarpSize / 4);
    auto rowIn = [&](Expr turn) {
      return let("upper_row", (turn * groups + group) * kGroupRows + ownRow);
    };
    fetchRows(rowIn(0), 0);
    stageWeight();
    for (Expr turn : Loop("turn", 0, turns)) {
      int count = staged.features / depth;
      RegisterTile sums = count > 1 ? RegisterTile("sums", n) : RegisterTile();
      // Unrolled, ptxas would start so many products early that their sums spill.
      for (Expr block : Loop("block", 0, count, 1, /*unroll=*/count > 1)) {
        Fragments a = splitRows(block * depth);
        Expr next = count > 1 ? select(block + 1 < count, block + 1, 0) : 0;
        fetchRows(rowIn(select(next == 0, turn + 1, turn)), next * depth);
        if (count > 1)
          finishOperand(Instruction::Wgmma, a);
        // Tensor Cores truncate as they add, so each block starts from zero.
        RegisterTile part = multiply(
            a, {staged, SharedOperand::Use::Transposed, Instruction::Wgmma}, n, block * depth);
        if (count > 1)
          sums.addAll(part);
        else
          sums = part;
      }
      store(rowIn(turn), sums);
    }
    kernel.launch(blocks, 1, slabs);
  }

  Expr isInput(Expr feature) const { return inputs == staged.features ? 1 : feature < inputs; }

  /// The operand of the product that an input belongs to, and that input's number in it.
  std::pair<Expr, Expr> locate(unsigned operand, Expr input) const {
    auto dataOf = [&](Operation *product) {
      return pointerTo(operand == 0 ? "features" : "weight", product->getOperand(operand));
    };
    Expr data = dataOf(op);
    for (int index = 1; index < std::ssize(products); ++index)
      data = select(input < index * width, data, dataOf(products[index]));
    return {data, products.size() > 1 ? input % width : input};
  }

  Expr featureAt(Expr row, Expr input) const {
    auto [data, own] = locate(0, input);
    return Matrix(data, width).at(row, own);
  }

  Fragments splitRows(Expr first) const {
    // Of a lane's four features in a row, two go to each half of a fragment's columns.
    Array pairs = floats("pairs", values.size).fill([&](Expr i) {
      Expr inRun = i / 4 % 2 * 2 + i % 2;
      return select(isInput(first + i / 8 * kBand + thread % 4 * kRun + inRun),
                    values[i / 8 * 8 + i / 2 % 2 * kRun + inRun], 0);
    });
    return Fragments(f32(), pairs.size / 2, staged.terms).split(pairs);
  }

  Expr weightAt(Expr output, Expr input) {
    output = outputs % n == 0 ? output : minimum(output, outputs - 1);
    auto [weight, own] = locate(1, select(isInput(input), input, 0));
    return select(isInput(input),
                  weight[op.getTransposed() ? own * outputs + output : output * width + own], 0);
  }

  void stageWeight() {
    // The feature, among 16, that a fragment's column `2 * pair` stands for.
    auto featureOf = [](Expr pair) { return pair % 4 * kRun + pair / 4 % 2 * 2; };
    comment("The weight's terms, with a row for each output.");
    int pairs = staged.features / 2;
    for (Expr word : Loop("word", thread, n * pairs, kGroups * kGroupThreads, /*unroll=*/8)) {
      Expr row = let("row", op.getTransposed() ? word % n : word / pairs);
      Expr pair = let("pair", op.getTransposed() ? word / n : word % pairs);
      Expr output = let("output", firstOutput + row / kBand * kBand + featureOf(row / 2) + row % 2);
      Expr input = let("input", pair / 8 * kBand + featureOf(pair));
      Array values = floats("values", 2).fill([&](Expr i) { return weightAt(output, input + i); });
      // Each split takes the next term off the values.
      staged.store(row, pair, [&](Expr) { return Fragments(f32(), 1).split(values); });
    }
    exposeToTensorCores(Instruction::Wgmma);
    syncBlock();
  }

  void fetchRows(Expr upperRow, Expr first) {
    int piece = alignmentOf(width, kRun);
    for (Expr half : unrolled("half", 2)) {
      Expr own = first + thread % 4 * kRun;
      Expr from = let("from", featureAt(minimum(upperRow + half * 8, rows - 1), own));
      for (Expr k : unrolled("k", depth / kBand))
        for (Expr part : unrolled("part", kRun / piece)) {
          Expr offset = k * kBand + part * piece;
          values.part(k * 2 + half, kRun)
              .part(part, piece)
              .fetch(from + offset, isInput(own + offset));
        }
    }
  }

  void store(Expr upperRow, RegisterTile sums) {
    Expr first = let("first_feature", firstOutput + thread % 4 * kRun);
    for (Expr half : unrolled("half", 2)) {
      Expr row = let("row", upperRow + half * 8);
      auto finish = [&](Expr span, Elements elements) {
        Expr feature = let("feature", first + span * kBand);
        when(isWithin(feature, outputs, n), [&] { fused.finish(row, feature, kRun, elements); });
      };
      auto keep = [&] {
        for (Expr span : unrolled("span", n / kBand))
          finish(span, [&](Expr i) { return sums.inRow(half, span * kRun + i); });
      };
      auto redo = [&] {
        for (Expr span : Loop("span", 0, n / kBand)) {
          Array exact = zeros("exact", kRun);
          redoProducts(
              exact, inputs, alignmentOf(width, kRun), [&](Expr k) { return *featureAt(row, k); },
              [&](Expr k, Expr i) { return weightAt(first + span * kBand + i, k); });
          finish(span, exact);
        }
        if (!headMaps.empty())
          readBack(row, first, half, sums);
      };
      when(row < rows, [&] { when(isFinite(sums.sumInLane(half)), keep, redo); });
      for (Operation *map : headMaps)
        sumHeads(cast<MapOp>(map), row, half, sums);
    }
  }

  /// The thread has just stored these.
  void readBack(Expr row, Expr first, Expr half, RegisterTile sums) const {
    for (Expr span : unrolled("span", std::min(outputs, n) / kBand)) {
      Array stored = Matrix("out", op->getResult(0)).read(row, first + span * kBand, kRun);
      for (Expr i : unrolled("i", kRun))
        sums.store(RegisterTile::indexOf(half, span * kRun + i), stored[i]);
    }
  }

  /// A row's four lanes take its heads one after another.
  void sumHeads(MapOp map, Expr row, Expr half, RegisterTile sums) const {
    FormulaShape shape(map);
    int headWidth = static_cast<int>(shape.headWidth());
    Value yielded = getYielded(map.getResult());
    for (Expr head : unrolled("head", std::min(outputs, n) / headWidth)) {
      LanePlace place{{4, headWidth / kBand, kRun, headWidth, shape.heads},
                      thread % 4,
                      thread % 4 * kRun,
                      firstOutput / headWidth + head};
      llvm::SmallDenseMap<Value, HeldRows> parameters;
      for (Value input : map.getInputs())
        if (input.getDefiningOp() != op)
          (parameters[input] = HeldRows(place, {"in", input})).fetch(0, 0, 1);
      LaneFormula formula{shape, place, [&](unsigned input, Expr i) {
                            Value tensor = map->getOperand(input);
                            return parameters.contains(tensor)
                                       ? parameters.at(tensor).element(0, i)
                                       : sums.inRow(half, head * place.sumsPerLane() + i);
                          }};
      formula.prepare(yielded);
      when(row < rows, [&] { formula.store(yielded, {"out", map}, row); });
    }
  }

  CombineOp op;
  SmallVector<CombineOp> products = findProducts(op);
  SmallVector<Operation *> headMaps = llvm::filter_to_vector(getFusedOps(op), sumsHeads);
  FusedOps fused{products.back()};
  /// The features of each product, and of all.
  int width = static_cast<int>(widthOf(op.getFeatures()));
  int inputs = width * static_cast<int>(products.size());
  int outputs = static_cast<int>(widthOf(op));
  /// The outputs in a slab.
  int n = powerOfTwoFor(outputs, kBand, kProductSlab);
  int slabs = llvm::divideCeilSigned(outputs, n);
  SharedTile staged = SharedTile::allocate("weight_terms", f32(), n,
                                           static_cast<int>(llvm::alignTo(inputs, kProductBlock)),
                                           floatTermsOf(op));
  /// The inputs in a block, which all belong to one product.
  int depth = staged.features <= 128 && products.size() == 1 ? staged.features : kProductBlock;
  Expr thread = threadIndex();
  Expr firstOutput = let("first_output", slabIndex(slabs) * n);
  Array values = Array("values", f32(), depth / 2, /*zeroed=*/inputs < staged.features);
  Expr rows;
};

} // namespace

void lowerCombine(ProgramBuilder &program, CombineOp op) {
  if (!hasOwnKernel(op)) {
    Value product = program.bufferOf(op);
    host::MatmulOp::create(program.getBuilder(), program.bufferOf(op.getFeatures()),
                           program.bufferOf(op.getWeight()), product, op.getTransposed());
    return;
  }
  KernelBuilder kernel(program, "product", kGroups * kGroupThreads,
                       "Multiplies " + Twine(widthOf(op.getFeatures())) + " features into " +
                           Twine(widthOf(op)) + ", on Tensor Cores.");
  kernel.function.setMinBlocks(1);
  FloatProduct{op}.build(kernel);
}

} // namespace gnn
