// Sums over all of a tensor's rows. Each block leaves a partial sum, and a last kernel adds those.

#include "lib/Analysis/Chains/Legality.h"
#include "lib/Analysis/Epilogues.h"
#include "lib/Conversion/Lowerings.h"
#include "lib/Conversion/Rows/Chunks.h"
#include "lib/Conversion/Tile/Sums.h"

namespace gnn {
namespace {

/// A block's threads, as `chunks` runs of `count` features side by side, in as many rows as fit.
struct SumShape {
  int rows() const { return kChunkThreads / chunks; }
  int features() const { return chunks * count; }

  int count, chunks;
};

/// Sums rows `begin` to `end` of one slice of the features into a row of each of `outs`. `read`
/// gives each sum's addends, and `handed` is shared memory for each thread's sums. With a
/// `rounding`, they pass through that type.
void sumSlice(SumShape shape, function_ref<SmallVector<Array>(Expr row, Expr feature)> read,
              Expr handed, Expr slice, Expr begin, Expr end, llvm::ArrayRef<Matrix> outs,
              Expr outRow, Type rounding = nullptr) {
  Expr thread = threadIndex();
  Expr feature = let("feature", slice * shape.features() + thread % shape.chunks * shape.count);
  Expr isActive = let("is_active", isWithin(feature, outs[0].width, shape.features()));
  CompensatedSums all{zeros("sums", shape.count * static_cast<int>(outs.size()))};
  auto own = [&](size_t sum, Array array) {
    return array.part(static_cast<int>(sum), shape.count);
  };
  when(isActive, [&] {
    for (Expr row : Loop("row", begin + thread / shape.chunks, end, shape.rows(), /*unroll=*/4))
      for (auto [sum, values] : llvm::enumerate(read(row, feature)))
        CompensatedSums{own(sum, all.sums), own(sum, all.errors)}.addAll(values, shape.count);
  });
  for (int half = kChunkThreads / 2; half >= shape.chunks; half /= 2) {
    comment("The upper half of the threads hands its sums to the lower half.");
    when(thread >= half && thread < 2 * half, [&] {
      for (Expr i : unrolled("i", all.sums.size))
        handed.store(i * kChunkThreads + thread, all.sums[i]);
    });
    syncBlock();
    when(thread < half, [&] {
      all.sums.addAll([&](Expr i) { return handed[i * kChunkThreads + thread + half]; });
    });
  }
  when(isActive && thread < shape.chunks, [&] {
    Array totals = rounding ? Array("rounded", rounding, all.sums.size).fill(all.sums) : all.sums;
    for (auto [sum, out] : llvm::enumerate(outs))
      out.write(outRow, feature, shape.count, own(sum, totals));
  });
}

} // namespace

MapOp findCastOf(Value sum) {
  if (!isa_and_present<OuterOp>(sum.getDefiningOp()) || !sum.hasOneUse())
    return nullptr;
  if (Value output = findFusionResult(*sum.use_begin()))
    sum = output;
  auto map = sum.hasOneUse() ? dyn_cast<MapOp>(*sum.user_begin()) : nullptr;
  return rearrangesParameters(map) && isOnlyReturned(map) ? map : nullptr;
}

void finishSums(ProgramBuilder &program) {
  constexpr int64_t kBlocksPerSum = 128;
  constexpr int kMostCount = kAccessBytes / sizeof(float);
  SmallVector<PartialSum> sums = std::exchange(program.waitingSums, {});
  if (sums.empty())
    return;
  KernelBuilder kernel(program, "add_partials", kChunkThreads,
                       "Adds partial sums, in a fixed order.");
  Expr handed = sharedArray("handed", f32(), kChunkThreads * kMostCount);
  Expr block = let("block", blockIndex());
  int64_t first = 0;
  for (const PartialSum &sum : sums) {
    Matrix in("partials", sum.partials);
    Expr end = parameter("parts", sum.parts);
    MapOp cast = findCastOf(sum.result);
    Matrix out(pointerTo("out", cast ? cast : sum.result), in.width);
    Type rounding = cast ? getElementTypeOrSelf(sum.result) : nullptr;
    int count = alignmentOf(in.width, kMostCount);
    int64_t chunks = std::clamp<int64_t>(in.width / count / kBlocksPerSum, 2, kChunkThreads);
    SumShape shape{count, static_cast<int>(llvm::bit_floor<uint64_t>(chunks))};
    int64_t last = first + llvm::divideCeilSigned(in.width, shape.features());
    auto read = [&](Expr row, Expr feature) {
      return SmallVector<Array>{in.read(row, feature, count)};
    };
    when((first > 0 ? block >= first : 1) && (&sum != &sums.back() ? block < last : 1),
         [&] { sumSlice(shape, read, handed, block - first, 0, end, out, 0, rounding); });
    first = last;
  }
  kernel.launch(program.constant(first), 1);
}

Value partsForMatrix(ProgramBuilder &program, Value tensor, int64_t size, int finer) {
  // Short parts keep a GPU busy and each running sum accurate, but every part is a whole result.
  constexpr int kRowsPerPart = 512;
  int64_t elements = getElementTypeOrSelf(tensor).isF32() ? 1 << 23 : 1 << 22;
  auto most = static_cast<int>(std::clamp<int64_t>(elements / size, 1, kMostParts * finer));
  return program.partsOf(tensor, kRowsPerPart / finer, most);
}

void addPartials(ProgramBuilder &program, const PartialSum &sum) {
  // Sums that wait to share a launch hold their partial sums' memory meanwhile.
  constexpr size_t kMostWaiting = 6;
  program.waitingSums.push_back(sum);
  if (program.waitingSums.size() == kMostWaiting ||
      !(isOnlyReturned(sum.result) || findCastOf(sum.result)))
    finishSums(program);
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
    sums.push_back({program.allocate(parts, width), parts, op->getResult(0)});
    outs.emplace_back("partials", sums.back().partials);
  }
  auto read = [&](Expr row, Expr feature) {
    SmallVector<Array> addends;
    if (isa<SumRowsOp>(leader))
      addends.push_back(Matrix("in", input).read(row, feature, count));
    for (Operation *op : llvm::make_filter_range(ops, llvm::IsaPred<MapOp>)) {
      Array values = floats("results", count).fill(mapChunk(cast<MapOp>(op), row, feature, count));
      if (op != ops.back())
        addends.push_back(values);
      if (op == ops.back() || !op->hasOneUse())
        Matrix("out", op->getResult(0)).write(row, feature, count, values);
    }
    return addends;
  };
  auto [begin, end] = ownRowsOf(program.rowsOf(input), parts);
  Expr handed = sharedArray("handed", f32(), kChunkThreads * count * static_cast<int>(sums.size()));
  sumSlice(shape, read, handed, emit<kernel::SlabIndexOp>(), begin, end, outs, blockIndex());
  kernel.launch(parts, 1, llvm::divideCeilSigned(width, shape.features()));
  for (const PartialSum &sum : sums)
    addPartials(program, sum);
}

} // namespace gnn
