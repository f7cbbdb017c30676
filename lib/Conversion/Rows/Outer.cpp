// A weight's gradient: the sum of outer products of two tensors' rows. cuBLASLt makes its partial
// sums, unless it has a kernel here.

#include "lib/Analysis/Epilogues.h"
#include "lib/Analysis/Schedules.h"
#include "lib/Conversion/Lowerings.h"
#include "lib/Conversion/Tile/OuterSums.h"

namespace gnn {
namespace {

/// The blocks take turns of adjacent rows. With `leftPartials`, they also sum the left rows.
void sumInBlocks(const OuterSums &outer, Value rowCount, Value blocks, const Buffer &partials,
                 const Buffer &leftPartials) {
  constexpr int kRows = OuterSums::kTurnRows;
  Expr rows = parameter("row_count", rowCount), blockCount = parameter("blocks", blocks);
  Expr block = let("block", blockIndex());
  Expr turns = let("turns", ((rows - 1) / kRows + blockCount - block) / blockCount);
  auto lookUp = [&](Expr number, const OuterSums::Turn &turn) {
    Expr first = let("first_row", (minimum(number, turns - 1) * blockCount + block) * kRows);
    turn.count.set(select(number < turns, rows - first, 0));
    turn.rows.setAll(let("row", first + minimum(laneIndex(), rows - 1 - first)));
  };
  outer.forEachTurn(turns, lookUp, nullptr);
  outer.store(Matrix("partials", partials).at(block));
  if (leftPartials.data)
    outer.storeLefts(Matrix("left_partials", leftPartials).at(block));
}

void lowerInBlocks(ProgramBuilder &program, OuterOp op, int64_t size) {
  Shares left(op.getLeft(), 64), right(op.getRight(), 32);
  int slabs = left.count * right.count, threads = OuterSums::threadsFor(left);
  // An SM takes as many blocks as its registers allow, to have enough loads in flight.
  int registers = 96 + right.size, perSm = 65536 / (threads * registers);
  // Each block leaves a whole result to add up, so it should have a few turns.
  Value blocks = program.partsOf(op.getLeft(), 4 * OuterSums::kTurnRows,
                                 std::min(Target::of(op).gpu.sms * perSm / slabs, kMostParts));
  Buffer partials = program.allocate(blocks, size);
  Operation *sum = isFused(op->getNextNode()) ? op->getNextNode() : nullptr;
  Buffer leftPartials = sum ? program.allocate(blocks, widthOf(op.getLeft())) : Buffer();
  KernelBuilder kernel(program, "outer", threads,
                       "Sums outer products of " + Twine(left.width) + " by " + Twine(right.width) +
                           " features, on Tensor Cores.");
  kernel.function.setMinBlocks(perSm);
  sumInBlocks({left, right, floatTermsOf(op), sum != nullptr}, program.rowsOf(op.getLeft()), blocks,
              partials, leftPartials);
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
    lowerInBlocks(program, op, size);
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
