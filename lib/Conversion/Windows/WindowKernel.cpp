#include "lib/Conversion/Windows/WindowKernel.h"

namespace gnn {

mlir::FailureOr<Value> planTiles(ProgramBuilder &program, EdgeOp op, const TileShape &shape) {
  // An mma's sums can spill, but one wgmma's must all be in registers, beside 32 others.
  int registers = std::min(shape.sumsPerBand(), 64) + 32;
  if (shape.instruction == Instruction::Wgmma && !Target::of(op).hasWgmma)
    return op->emitOpError("needs sm_90a for wgmma, but the target is ") << getArch(op);
  if (shape.instruction == Instruction::Wgmma && registers > shape.mostRegisters())
    return op->emitOpError("needs ")
           << registers << " registers a thread for wgmma, but " << shape.threads() / kWarpSize
           << " warps leave each " << shape.mostRegisters();
  if (failed(verifySharedBytes(op, shape.sharedBytes())))
    return mlir::failure();
  TilingAttr tiling = op.getGraph().getDefiningOp<CondenseOp>().getTiling();
  return program.plan(op.getGraph(), "tiles",
                      {{"rows", tiling.getRows()},
                       {"columns", tiling.getColumns()},
                       {"task_tiles", tiling.getTaskTiles()},
                       {"merge_tiles", tiling.getMergeTiles()},
                       {"order", static_cast<int64_t>(tiling.getOrder())},
                       {"min_edges", tiling.getMinEdges() > 1 ? tiling.getMinEdges() : 0},
                       {"sparse", tiling.getSparse()},
                       {"weighted", shape.findsEdges}});
}

RowPart WindowKernel::locate(Expr paddedFeature, int64_t rowWidth) const {
  Expr padded = let("feature", paddedFeature);
  if (shape.headFeatures == shape.headWidth)
    return {padded, isWithin(padded, rowWidth, shape.features)};
  Expr within = let("within", padded % shape.headFeatures);
  Expr feature = let("true_feature", padded / shape.headFeatures * shape.headWidth + within);
  return {feature, within < shape.headWidth && feature < rowWidth};
}

void WindowKernel::declareRing() {
  auto declare = [&](StagedArray &array, StringRef name, int perTile, int slots) {
    array = {{planArray(plan, name), perTile},
             sharedArray(("ring_" + name).str(), i32(), slots * perTile)};
  };
  for (StagedArray &rows : operands)
    rows.ring =
        sharedArray("ring_rows", shape.stagesTerms() ? bf16() : rows.global.element(),
                    shape.stages * shape.stagedTerms() * shape.rowElements() + shape.onesElements(),
                    SharedTile::kAlignment);
  declare(columns, "columns", shape.columns, 2 * shape.stages);
  declare(bitmaps, "bitmaps", shape.bitmapWords(), shape.stages);
  if (shape.isSparse)
    declare(patterns, "patterns", shape.patternWords(), shape.stages);
  if (shape.findsEdges)
    declare(wordEdges, "word_edges", shape.bitmapWords(), shape.stages);
  for (StagedValues &values : sourceValues)
    values.ring = sharedArray("ring_values", values.global.element(),
                              shape.stages * kWordColumns * values.count);
  ring = Ring{shape.stages};
  staging = sharedArray("staging", f32(), shape.consumerWarps() * shape.stagingWords());
}

void WindowKernel::startRing() {
  ring->start(shape.loadingThreads() * (shape.stagesTerms() ? 2 : 1) + (filler ? kWarpSize : 0),
              shape.consumerWarps() * kWarpSize);
  Expr count = let("first_columns", minimum(tileEnd - tileBegin, shape.stages) * shape.columns);
  for (Expr i : Loop("i", threadIndex(), count, shape.threads()))
    columns.ring.store(i, columns.global.at(tileBegin)[i]);
  if (shape.hasOnes()) {
    for (Expr i : Loop("i", threadIndex(), shape.onesElements(), shape.threads()))
      ones().data.store(i, 1);
    exposeToTensorCores(shape.instruction);
  }
  syncBlock();
}

void WindowKernel::build() {
  KernelBuilder &kernel = KernelBuilder::current();
  kernel.function.setMinBlocks(shape.blocksPerSm(Target::of(kernel.function)));
  declareRing();
  Expr thread = threadIndex();
  firstFeature = let("first_feature", slabIndex(shape.slabs(width)) * shape.features);
  Array task = words("task", 4).fetch(Matrix(planArray(plan, "tasks"), 4).at(blockIndex()));
  segmentBegin = let("segment_begin", task[0]);
  segmentEnd = let("segment_end", task[1]);
  tileBegin = let("tile_begin", task[2]);
  tileEnd = let("tile_end", task[3]);
  startRing();
  auto produceUpTo = [&](Expr loader, Expr last) {
    for (Expr tile : Loop("tile", tileBegin, last)) {
      Delivery delivery = prepareDelivery(loader, tile);
      startDelivery(delivery);
      finishDelivery(delivery);
    }
  };
  if (shape.producerWarps == 0) {
    comment("Every warp both fills stages and multiplies them.");
    produceUpTo(thread, let("primed", minimum(tileBegin + (shape.stages - 1), tileEnd)));
    consume();
  } else {
    // Only after a shuffle can ptxas tell that no warp is divided, and use its uniform registers.
    Expr first = shape.hasScores() || shape.stagesTerms() ? shuffle(thread, 0, kWarpSize) : thread;
    splitRoles(
        first, shape.consumerWarps(), [&] { consume(); },
        [&](Expr loader) { produceUpTo(loader, tileEnd); });
  }
  kernel.launch(kernel.program.count(plan, "tasks"), 1, shape.slabs(width));
}

} // namespace gnn
