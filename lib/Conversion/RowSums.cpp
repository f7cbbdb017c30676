// Sums over all of a tensor's rows. Each block leaves a partial sum, and a last kernel adds those.

#include "lib/Analysis/Epilogues.h"
#include "lib/Conversion/Lowerings.h"
#include "lib/Conversion/Maps.h"

using namespace mlir;

namespace gnn {
namespace {

/// Enough parts of a sum to fill a GPU.
constexpr int kMostParts = 512;

/// Sums that wait to share a launch hold their partial sums' memory meanwhile.
constexpr size_t kMostWaiting = 6;

/// A block's threads, as `chunks` runs of `count` features side by side, in as many rows as fit.
struct SumShape {
  int rows() const { return kChunkThreads / chunks; }
  int features() const { return chunks * count; }

  int count;
  int chunks;
};

/// Gives each sum's addends: an array of a row's features from `feature` on.
using RowReader = function_ref<SmallVector<Expr>(Expr row, Expr feature)>;

SmallVector<Expr> readChunk(KernelBuilder &kernel, const Matrix &in, Expr row, Expr feature,
                            int count) {
  Expr values = kernel.array("values", in.data.elementType(), count);
  in.read(kernel, values, row, feature, count);
  return {values};
}

/// Sums rows `begin` to `end` of one band of features into a row of each of `outs`. `handed` is
/// shared memory for each thread's sums.
void sumBand(KernelBuilder &kernel, SumShape shape, RowReader read, Expr handed, Expr band,
             Expr begin, Expr end, ArrayRef<Matrix> outs, Expr outRow) {
  int count = shape.count * static_cast<int>(outs.size());
  Expr thread = kernel.let("thread", kernel.call<kernel::ThreadIndexOp>());
  Expr first = band * shape.features();
  Expr feature = kernel.let("feature", first + thread % shape.chunks * shape.count);
  Expr isActive = kernel.let("is_active", isWithin(feature, outs[0].width, shape.features()));
  Expr sums = kernel.array("sums", kernel.f32(), count, /*zeroed=*/true);
  Expr errors = kernel.array("errors", kernel.f32(), count, /*zeroed=*/true);
  auto placeOf = [&](size_t sum, Expr i) { return i + static_cast<int64_t>(sum * shape.count); };
  kernel.when(isActive, [&] {
    kernel.loop("row", begin + thread / shape.chunks, end, shape.rows(), 4, [&](Expr row) {
      for (auto [sum, values] : llvm::enumerate(read(row, feature)))
        kernel.unrolled("i", shape.count, [&](Expr i) {
          Expr place = placeOf(sum, i);
          addCompensated(kernel, sums, errors, place, toFloat(values[i]));
        });
    });
  });
  if (shape.rows() > 1) {
    kernel.comment(
        "The upper half of the threads hands its sums to the lower, until one row is left.");
    for (int half = kChunkThreads / 2; half >= shape.chunks; half /= 2) {
      kernel.when(both(thread >= half, thread < 2 * half), [&] {
        kernel.unrolled("i", count,
                        [&](Expr i) { handed.store(i * kChunkThreads + thread, sums[i]); });
      });
      kernel.create<kernel::SyncBlockOp>();
      kernel.when(thread < half, [&] {
        kernel.unrolled("i", count,
                        [&](Expr i) { sums.add(i, handed[i * kChunkThreads + thread + half]); });
      });
    }
  }
  kernel.when(both(isActive, thread < shape.chunks), [&] {
    for (auto [sum, out] : llvm::enumerate(outs))
      out.writeFloats(kernel, outRow, feature, shape.count,
                      [&](Expr i) { return sums[placeOf(sum, i)]; });
  });
}

/// `bands` blocks of this shape cover the sum's elements.
struct Banded {
  explicit Banded(const PartialSum &sum)
      : width(cast<RankedTensorType>(sum.result.getType()).getNumElements()) {
    constexpr int64_t kBlocks = 128;
    int count = alignmentOf(width, kAccessBytes / sizeof(float));
    int64_t chunks = std::clamp<int64_t>(width / count / kBlocks, 2, kChunkThreads);
    shape = {count, static_cast<int>(llvm::bit_floor<uint64_t>(chunks))};
    bands = llvm::divideCeilSigned(width, shape.features());
  }

  int64_t width;
  SumShape shape{};
  int64_t bands;
};

void launchAdditions(ProgramBuilder &program, ArrayRef<PartialSum> sums) {
  KernelBuilder kernel(program, "add_partials", kChunkThreads,
                       "Adds partial sums, in a fixed order.");
  Expr handed = kernel.shared("handed", kernel.f32(), kChunkThreads * kAccessBytes / sizeof(float));
  Expr block = kernel.let("block", kernel.call<kernel::BlockIndexOp>());
  int64_t first = 0;
  for (const PartialSum &sum : sums) {
    Banded banded(sum);
    Matrix in{kernel.parameter("partials", sum.partials), banded.width};
    Expr end = kernel.parameter("parts", sum.parts);
    Matrix out{kernel.tensor("out", sum.result), banded.width};
    auto read = [&](Expr row, Expr feature) {
      return readChunk(kernel, in, row, feature, banded.shape.count);
    };
    Expr isAfterStart = first > 0 ? block >= first : 1;
    Expr isBeforeEnd = &sum != &sums.back() ? block < first + banded.bands : 1;
    kernel.when(both(isAfterStart, isBeforeEnd), [&] {
      sumBand(kernel, banded.shape, read, handed, block - first, 0, end, out, 0);
    });
    first += banded.bands;
  }
  kernel.launch(program.constant(first), 1);
}

} // namespace

void addPartials(ProgramBuilder &program, const PartialSum &sum) {
  program.waitingSums.push_back(sum);
  if (program.waitingSums.size() == kMostWaiting || !isOnlyReturned(sum.result))
    finishSums(program);
}

void finishSums(ProgramBuilder &program) {
  if (!program.waitingSums.empty())
    launchAdditions(program, std::exchange(program.waitingSums, {}));
}

LogicalResult lowerOuter(ProgramBuilder &program, OuterOp op) {
  if (hasOwnKernel(op)) {
    lowerFloatOuter(program, op);
    return success();
  }
  // Short parts keep a GPU busy and each running sum accurate, but every part is a whole result.
  constexpr int kRowsPerPart = 512;
  constexpr int64_t kPartialElements = 1 << 23;
  constexpr int64_t kMostElements = 1 << 30;
  int64_t size = op.getType().getNumElements();
  if (size > kMostElements)
    return op.emitOpError("has ") << size << " elements, but at most " << kMostElements
                                  << " are supported";
  Value parts = program.partsOf(
      op.getLeft(), kRowsPerPart,
      static_cast<int>(std::clamp<int64_t>(kPartialElements / size, 1, kMostParts)));
  Value partials = program.allocate(parts, size, program.getBuilder().getF32Type());
  host::OuterOp::create(program.getBuilder(), program.bufferOf(op.getLeft()),
                        program.bufferOf(op.getRight()), partials);
  addPartials(program, {partials, parts, op});
  return success();
}

void lowerSumRows(ProgramBuilder &program, Operation *leader) {
  constexpr int kRowsPerThread = 16;
  constexpr uint64_t kMostChunks = 32;
  SmallVector<Operation *> ops{leader};
  ops.append(getFusedOps(leader));
  Value input = isa<MapOp>(leader) ? leader->getResult(0) : leader->getOperand(0);
  int64_t width = widthOf(input);
  int count = alignmentOf(width, elementsPerAccess(input));
  SumShape shape{count,
                 static_cast<int>(std::min(llvm::bit_ceil<uint64_t>(width / count), kMostChunks))};
  Value parts = program.partsOf(input, shape.rows() * kRowsPerThread, kMostParts);

  KernelBuilder kernel(program, "sum_rows", kChunkThreads, "Sums a run of rows in each block.");
  SmallVector<PartialSum> sums;
  SmallVector<Matrix> outs;
  for (Operation *op : llvm::make_filter_range(ops, llvm::IsaPred<SumRowsOp>)) {
    sums.push_back({program.allocate(parts, width, kernel.f32()), parts, op->getResult(0)});
    outs.push_back({kernel.parameter("partials", sums.back().partials), width});
  }
  auto read = [&](Expr row, Expr feature) {
    if (isa<SumRowsOp>(leader))
      return readChunk(kernel, {kernel.tensor("in", input), width}, row, feature, count);
    SmallVector<Expr> addends;
    for (Operation *op : llvm::make_filter_range(ops, llvm::IsaPred<MapOp>)) {
      ChunkMap map(kernel, cast<MapOp>(op), row, feature, count);
      Expr values = narrowAll(kernel, kernel.f32(), count, [&](Expr i) { return map.at(i); });
      bool isSummed = op != ops.back();
      if (isSummed)
        addends.push_back(values);
      if (!isSummed || !op->hasOneUse())
        Matrix{kernel.tensor("out", op->getResult(0)), width}.writeFloats(
            kernel, row, feature, count, [&](Expr i) { return values[i]; });
    }
    return addends;
  };
  Expr rows = kernel.parameter("row_count", program.rowsOf(input));
  Expr share = kernel.let("share", (rows - 1) / kernel.parameter("parts", parts) + 1);
  Expr part = kernel.let("part", kernel.call<kernel::BlockIndexOp>());
  Expr begin = kernel.let("begin", part * share);
  Expr end = kernel.let("end", minimum(begin + share, rows));
  Expr handed =
      kernel.shared("handed", kernel.f32(), kChunkThreads * count * static_cast<int>(sums.size()));
  sumBand(kernel, shape, read, handed, kernel.call<kernel::SlabIndexOp>(), begin, end, outs, part);
  kernel.launch(parts, 1, llvm::divideCeilSigned(width, shape.features()));
  for (const PartialSum &sum : sums)
    addPartials(program, sum);
}

} // namespace gnn
