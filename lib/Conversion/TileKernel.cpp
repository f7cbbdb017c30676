#include "lib/Conversion/TileKernel.h"

#include "lib/Conversion/Lowerings.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace gnn {

Expr TileKernel::placeOf(Expr column, Expr chunk) const {
  int panelChunks = shape.panelFeatures() / shape.chunkFeatures();
  bool isOnePanel = shape.panelFeatures() == shape.features;
  Expr panel = isOnePanel ? 0 : chunk / panelChunks * shape.columns * shape.panelFeatures();
  Expr row = panel + column * shape.panelFeatures();
  Expr withinPanel = isOnePanel ? chunk : chunk % panelChunks;
  Expr swizzle = column / (8 / panelChunks) % panelChunks;
  return row + (withinPanel ^ swizzle) * shape.chunkFeatures();
}

static LogicalResult verifyFits(PipelineOp op, const TileShape &shape, StringRef arch) {
  if (shape.instruction == Instruction::Wgmma && arch != "sm_90a")
    return op.getMultiply().emitOpError("needs sm_90a for wgmma, but the target is ") << arch;
  // An mma's sums can spill, but one wgmma's must all be in registers.
  constexpr int kRegistersBesideWgmma = 32;
  int registers = std::min(shape.sumsPerBand(), 64) + kRegistersBesideWgmma;
  if (shape.instruction == Instruction::Wgmma && registers > shape.mostRegisters())
    return op.emitOpError("needs ")
           << registers << " registers a thread for wgmma, but " << shape.threads() / kWarpSize
           << " warps leave each " << shape.mostRegisters();
  return verifySharedBytes(op, shape.sharedBytes());
}

static Value planTiles(ProgramBuilder &program, PipelineOp op) {
  TilingAttr tiling = op.getTiling();
  return program.plan(op.getTiles(), "tiles",
                      {{"rows", tiling.getRows()},
                       {"columns", tiling.getColumns()},
                       {"task_tiles", tiling.getTaskTiles()},
                       {"order", static_cast<int64_t>(tiling.getOrder())},
                       {"min_edges", tiling.getMinEdges() > 1 ? tiling.getMinEdges() : 0},
                       {"sparse", tiling.getSparse()},
                       {"weighted", op.getProduct().weights != nullptr}});
}

/// cp.async moves whole, aligned chunks, and can't scale them.
static Value prepareOperand(ProgramBuilder &program, LoadRowsOp load, int64_t paddedWidth) {
  Value features = load.getFeatures();
  if (!load.getColumnScale() && paddedWidth == widthOf(features))
    return program.bufferOf(features);
  Value operand =
      program.allocate(program.rowsOf(features), paddedWidth, getElementTypeOrSelf(features));
  copyRows(program, features, load.getColumnScale(), operand, paddedWidth);
  return operand;
}

static void takeTask(TileKernel &tiles, int64_t slabs) {
  KernelBuilder &kernel = tiles.kernel;
  tiles.thread = kernel.let("thread", kernel.call<kernel::ThreadIndexOp>());
  tiles.firstFeature = kernel.let(
      "first_feature", slabs > 1 ? kernel.call<kernel::SlabIndexOp>() * tiles.shape.features : 0);
  Matrix tasks{kernel.planArray(tiles.plan, "tasks"), 4};
  Expr task = kernel.array("task", kernel.i32(), 4);
  kernel.fetch(task, tasks.at(kernel.call<kernel::BlockIndexOp>(), 0), 4);
  tiles.segmentBegin = kernel.let("segment_begin", task[0]);
  tiles.segmentEnd = kernel.let("segment_end", task[1]);
  tiles.tileBegin = kernel.let("tile_begin", task[2]);
  tiles.tileEnd = kernel.let("tile_end", task[3]);
}

static void declareRing(TileKernel &tiles, Value spreadWeights) {
  KernelBuilder &kernel = tiles.kernel;
  const TileShape &shape = tiles.shape;
  auto staged = [&](StringRef name, Expr global, int perTile, int slots) {
    Expr ring = kernel.shared(("ring_" + name).str(), global.elementType(), slots * perTile);
    return StagedArray{{global, perTile}, ring};
  };
  // The swizzle is a function of the address, and repeats every 1024 bytes.
  tiles.ringRows = kernel.shared("ring_rows", tiles.operand.data.elementType(),
                                 shape.stages * shape.rowElements(), 1024);
  tiles.columns =
      staged("columns", kernel.planArray(tiles.plan, "columns"), shape.columns, 2 * shape.stages);
  if (shape.loadsBitmap())
    tiles.bitmaps = staged("bitmaps", kernel.planArray(tiles.plan, "bitmaps"), shape.bitmapWords(),
                           shape.stages);
  if (shape.isSparse)
    tiles.patterns = staged("patterns", kernel.planArray(tiles.plan, "patterns"),
                            shape.patternWords(), shape.stages);
  if (spreadWeights)
    tiles.weights = staged("weights", kernel.parameter("tile_weights", spreadWeights),
                           shape.weightElements(), shape.stages);
  tiles.filled = kernel.shared("filled", kernel.i64(), shape.stages, 8);
  tiles.drained = kernel.shared("drained", kernel.i64(), shape.stages, 8);
  tiles.staging = kernel.shared("staging", kernel.f32(),
                                shape.consumerWarps() * kStagedRows * shape.stagingStride());
}

static void startRing(TileKernel &tiles) {
  KernelBuilder &kernel = tiles.kernel;
  const TileShape &shape = tiles.shape;
  kernel.when(tiles.thread < shape.stages, [&] {
    kernel.create<kernel::BarrierInitOp>(tiles.filled + tiles.thread, Expr(shape.loadingThreads()));
    kernel.create<kernel::BarrierInitOp>(tiles.drained + tiles.thread,
                                         Expr(shape.consumerWarps()) * kWarpSize);
  });
  Expr firstTurn = minimum(tiles.tileEnd - tiles.tileBegin, shape.stages);
  Expr count = kernel.let("first_columns", firstTurn * shape.columns);
  kernel.loop("i", tiles.thread, count, shape.threads(), /*unroll=*/1, [&](Expr i) {
    tiles.columns.ring.store(i, tiles.columns.global.at(tiles.tileBegin, 0)[i]);
  });
  kernel.create<kernel::SyncBlockOp>();
}

static void buildRoles(TileKernel &tiles) {
  KernelBuilder &kernel = tiles.kernel;
  if (tiles.shape.producerWarps == 0)
    return buildConsumer(tiles);
  // Consumers come first, since wgmma needs its four warps aligned.
  Expr consumers = Expr(tiles.shape.consumerWarps()) * kWarpSize;
  kernel.when(
      tiles.thread < consumers, [&] { buildConsumer(tiles); },
      [&] {
        kernel.comment("Producer warps: gather each tile into the next free stage.");
        Expr producer = kernel.let("producer", tiles.thread - consumers);
        kernel.loop("tile", tiles.tileBegin, tiles.tileEnd, 1, /*unroll=*/1,
                    [&](Expr tile) { produceTile(tiles, producer, tile); });
        kernel.create<kernel::WaitForCopiesOp>();
      });
}

LogicalResult lowerPipeline(ProgramBuilder &program, PipelineOp op) {
  TileShape shape(op);
  if (failed(verifyFits(op, shape, getArch(op))))
    return failure();
  int64_t width = widthOf(op.getResult());
  int64_t slabs = llvm::divideCeilSigned(width, shape.features);
  auto paddedWidth = static_cast<int64_t>(llvm::alignTo(width, shape.chunkFeatures()));
  Value plan = planTiles(program, op);
  Value operand = prepareOperand(program, op.getLoadRows(), paddedWidth);
  Value weights = shape.isWeighted ? spreadWeights(program, op, plan) : nullptr;
  Reduction reduction(program, op, op.getTiles(), plan);
  reduction.tiled = op;

  KernelBuilder kernel(program, "tiles", shape.threads(),
                       llvm::formatv("Aggregates {0} features on Tensor Cores, in {1}x{2} tiles.",
                                     width, shape.rows, shape.columns));
  kernel.getKernel().setMinBlocks(shape.blocksPerSm(getArch(op)));
  TileKernel tiles(kernel, op, plan);
  tiles.epilogue.emplace(kernel, reduction);
  tiles.operand = {kernel.parameter("prepared", operand), paddedWidth};
  declareRing(tiles, weights);
  takeTask(tiles, slabs);
  startRing(tiles);
  buildRoles(tiles);
  kernel.launch(program.count(plan, "tasks"), 1, slabs);
  joinPartials(program, reduction);
  return success();
}

} // namespace gnn
