#include "lib/Conversion/Output/FusedOps.h"

#include "lib/Analysis/Epilogues.h"

namespace gnn {

FusedOps::FusedOps(Value result) : result(result) {
  if (cast<mlir::OpResult>(result).getResultNumber() == 0)
    ops = getFusedOps(result.getDefiningOp());
  // The last map reads a chunk of each input just before the same thread stores that chunk.
  if (auto last = ops.empty() ? nullptr : dyn_cast<MapOp>(ops.back()); last && !sumsHeads(last))
    for (Value input : last.getInputs())
      if (llvm::all_of(input.getUsers(),
                       [&](Operation *user) {
                         return user == last || getKernelOp(user) != getKernelOp(last);
                       }) &&
          input.getParentBlock() != last->getBlock())
        storeOver(input, last);
  llvm::erase_if(ops, sumsHeads);
}

void FusedOps::declareSlots(int slots) {
  slotRows = sharedArray("slot_rows", i32(), slots);
  for (auto [index, op] : llvm::enumerate(ops))
    if (auto combine = dyn_cast<CombineOp>(op))
      products.try_emplace(index, combine, slots);
}

void FusedOps::takeSlot(Expr slot, Expr isOwner, Expr row) {
  ownSlot = let("slot", slot);
  when(isOwner, [&] { slotRows.store(ownSlot, row); });
}

void FusedOps::runMaps(size_t first, Expr slot, Expr row, Expr feature, int count,
                       Elements elements) {
  Value value = first == 0 ? result : ops[first - 1]->getResult(0);
  Operation *next = first < ops.size() ? ops[first] : nullptr;
  if (!next || llvm::any_of(value.getUsers(), [&](Operation *user) { return user != next; }))
    Matrix("out", value).write(row, feature, count, elements);
  HeldChunks given = held;
  given[value] = elements;
  if (auto map = dyn_cast_if_present<MapOp>(next))
    runMaps(first + 1, slot, row, feature, count,
            floats("mapped", count).fill(mapChunk(map, row, feature, count, given)));
  else if (next)
    products.at(first).stage(slot, feature, count, elements);
}

void FusedOps::multiply() {
  for (auto &[index, product] : products) {
    syncBlock();
    product.multiply(slotRows, [&](Expr slot, Expr row, Expr feature, Array results) {
      runMaps(index + 1, slot, row, feature, results.size, results);
    });
  }
}

} // namespace gnn
