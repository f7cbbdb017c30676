#include "lib/Conversion/Windows/WindowKernel.h"

namespace gnn {

/// Waits for a free stage, and starts to copy a tile into it. `loader` numbers the threads that do.
void WindowKernel::produce(Expr loader, Expr tile) const {
  int threads = shape.loadingThreads();
  auto share = [&](int copies, function_ref<void(Expr)> copy) {
    for (Expr i : unrolled("i", (copies + threads - 1) / threads))
      when(isWithin(i * threads + loader, copies, threads), [&] { copy(i * threads + loader); });
  };
  auto loadWhole = [&](const StagedArray &array, Expr from, Expr slot) {
    int chunk = elementsPerAccess(array.global.element());
    share(static_cast<int>(array.global.width / chunk), [&](Expr index) {
      Expr offset = let("offset", index * chunk);
      copyAsync(array.inStage(slot) + offset, array.global.at(from, offset));
    });
  };
  Stage stage = ring->stageOf(tile - tileBegin);
  comment("This tile's columns came with the stage's last rows.");
  ring->awaitLastFill(stage);
  TileLoader rows(rowsIn(operands.front(), 0), loader, threads);
  Array sources = words("sources", rows.ownRows);
  when(rows.hasRows, [&] { sources.load(columnsOf(stage.step) + rows.firstRow); });
  if (filler)
    filler->fetch(loader, stage);
  ring->awaitFree(stage);
  for (const StagedArray &array : {bitmaps, patterns, wordEdges})
    if (array.isSet())
      loadWhole(array, tile, stage.index);
  for (const StagedArray &operand : operands)
    rows.gather(
        rowsIn(operand, stage.index), operand.global, [&](Expr i) { return sources[i]; },
        [&](Expr feature) { return locate(firstFeature + feature, operand.global.width); });
  for (const StagedValues &values : filler ? llvm::ArrayRef<StagedValues>() : sourceValues) {
    int pieces = values.count / values.piece();
    share(shape.columns * pieces, [&](Expr index) {
      Expr column = let("column", index / pieces);
      Expr offset = let("offset", index % pieces * values.piece());
      Expr source = let("source", columnsOf(stage.step)[column]);
      Expr head = let("head", firstValueOf(values) + offset);
      emit<kernel::CopyFewAsyncOp>(
          values.inSlot(stage.index, StagedValues::slotOf(column)) + offset,
          values.global.gatherAt(source, head),
          source >= 0 && isWithin(head, values.global.width, values.count), values.piece());
    });
  }
  Expr ahead = let("ahead", tile + shape.stages);
  when(ahead < tileEnd,
       [&] { loadWhole(columns, ahead, (stage.step + shape.stages) % (shape.stages * 2)); });
  ring->publishAfterCopies(stage);
  when(filler ? isWithin(loader, kWarpSize, threads) : 0, [&] {
    filler->fill(loader, stage);
    ring->publish(stage);
  });
}

} // namespace gnn
