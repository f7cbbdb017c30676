#include "lib/Conversion/Windows/WindowKernel.h"

namespace gnn {

WindowKernel::Delivery WindowKernel::prepareDelivery(Expr loader, Expr tile) const {
  Delivery delivery{loader, tile, {rowsIn(operands.front(), 0), loader, shape.loadingThreads()}};
  while (shape.stagesTerms() && delivery.floats.size() < operands.size())
    delivery.floats.push_back(delivery.rows.declareFloats());
  if (sourceScales.isSet())
    delivery.scales = zeros("scales", delivery.rows.ownRows);
  return delivery;
}

void WindowKernel::finishDelivery(const Delivery &delivery) const {
  if (!shape.stagesTerms())
    return;
  Stage stage = ring->stageOf(delivery.tile - tileBegin);
  for (auto [operand, floats] : llvm::zip(operands, delivery.floats))
    delivery.rows.storeTerms(rowsIn(operand, stage.index), floats, delivery.scales);
  exposeToTensorCores(shape.instruction);
  ring->publish(stage);
}

void WindowKernel::startDelivery(const Delivery &delivery) const {
  const auto &[loader, tile, rows, floats, scales] = delivery;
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
  Array sources = words("sources", rows.ownRows);
  when(rows.hasRows, [&] { sources.load(columnsOf(stage.step) + rows.firstRow); });
  auto sourceOf = [&](Expr i) { return sources[i]; };
  auto locateIn = [&](const StagedArray &operand) {
    return [&](Expr feature) { return locate(firstFeature + feature, operand.global.width); };
  };
  for (auto [operand, fetched] : llvm::zip(operands, floats))
    rows.fetch(fetched, operand.global, sourceOf, locateIn(operand));
  when(scales.isSet() ? rows.hasRows : 0, [&] {
    for (Expr i : unrolled("i", rows.ownRows))
      scales.part(i, 1).fetch(sourceScales + sources[i], sources[i] >= 0);
  });
  if (filler)
    filler->fetch(loader, stage);
  ring->awaitFree(stage);
  for (const StagedArray &array : {bitmaps, patterns, wordEdges})
    if (array.isSet())
      loadWhole(array, tile, stage.index);
  if (!shape.stagesTerms())
    for (const StagedArray &operand : operands)
      rows.gather(rowsIn(operand, stage.index), operand.global, sourceOf, locateIn(operand));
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
