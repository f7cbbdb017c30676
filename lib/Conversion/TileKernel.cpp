#include "lib/Conversion/TileKernel.h"

#include "lib/Conversion/Lowerings.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace gnn {

TileShape::TileShape(PipelineOp op)
    : instruction(op.getMultiply().getInstruction()), rows(op.getTiling().getRows()),
      columns(op.getTiling().getColumns()), features(op.getTiling().getFeatures()),
      stages(static_cast<int>(op.getStages())),
      producerWarps(static_cast<int>(op.getProducerWarps())),
      rowWarps(static_cast<int>(op.getRowWarps())),
      featureWarps(static_cast<int>(op.getFeatureWarps())) {}

Expr TileShape::placeOf(Expr column, Expr chunk) const {
  int panelChunks = panelFeatures() / kChunkFeatures;
  bool isOnePanel = panelFeatures() == features;
  Expr panel = isOnePanel ? 0 : chunk / panelChunks * (columns * panelFeatures());
  Expr row = panel + column * panelFeatures();
  Expr withinPanel = isOnePanel ? chunk : chunk % panelChunks;
  Expr swizzle = column / (8 / panelChunks) % panelChunks;
  return row + (withinPanel ^ swizzle) * kChunkFeatures;
}

static int sharedBytesOf(const TileShape &shape) {
  int stage = shape.stageElements() * 2 + shape.tileWords() * 4 + 2 * 8;
  return shape.stages * stage + shape.consumerWarps() * stagingElements(shape) * 4;
}

static int sharedBytesPerBlock(StringRef arch) {
  int kibibytes = llvm::StringSwitch<int>(arch)
                      .Cases({"sm_90a", "sm_90", "sm_100", "sm_103"}, 227)
                      .Cases({"sm_80", "sm_87"}, 163)
                      .Default(99);
  return kibibytes << 10;
}

/// As many blocks as fit an SM's shared memory, and its registers without spilling.
static int blocksPerSm(const TileShape &shape, StringRef arch) {
  // A quarter of the SM's warps share each file of 512 registers a lane.
  constexpr int kRegisterFiles = 4;
  constexpr int kRegistersPerFile = 512;
  constexpr int kRegistersBesideSums = 48;
  constexpr int kReservedBytes = 1 << 10;
  int registers = shape.warpBands() * shape.sumsPerBand() + kRegistersBesideSums;
  int byRegisters = kRegistersPerFile / registers * kRegisterFiles * kWarpSize / shape.threads();
  int byMemory =
      (sharedBytesPerBlock(arch) + kReservedBytes) / (sharedBytesOf(shape) + kReservedBytes);
  return std::max(std::min(byRegisters, byMemory), 1);
}

static LogicalResult verifyFits(PipelineOp op, const TileShape &shape, StringRef arch) {
  if (shape.instruction == Instruction::Wgmma && arch != "sm_90a")
    return op.getMultiply().emitOpError("needs sm_90a for wgmma, but the target is ") << arch;
  if (sharedBytesOf(shape) > sharedBytesPerBlock(arch))
    return op.emitOpError("needs ") << sharedBytesOf(shape) << " bytes of shared memory, but "
                                    << arch << " gives a block " << sharedBytesPerBlock(arch);
  return success();
}

static void takeTask(TileKernel &tiles, Expr tasks, int64_t slabs) {
  KernelBuilder &kernel = tiles.kernel;
  tiles.thread = kernel.let("thread", kernel.call<kernel::ThreadIndexOp>());
  tiles.firstFeature = kernel.let(
      "first_feature", slabs > 1 ? kernel.call<kernel::SlabIndexOp>() * tiles.shape.features : 0);
  Expr task = kernel.array("task", kernel.i32(), 4);
  kernel.fetch(task, Matrix{tasks, 4}.at(kernel.call<kernel::BlockIndexOp>(), 0), 4);
  tiles.segmentBegin = kernel.let("segment_begin", task[0]);
  tiles.segmentEnd = kernel.let("segment_end", task[1]);
  tiles.tileBegin = kernel.let("tile_begin", task[2]);
  tiles.tileEnd = kernel.let("tile_end", task[3]);
}

static void createRing(TileKernel &tiles) {
  KernelBuilder &kernel = tiles.kernel;
  const TileShape &shape = tiles.shape;
  Ring &ring = tiles.ring;
  // The swizzle is a function of the address, and repeats every 1024 bytes.
  ring.rows = kernel.shared("ring_rows", tiles.operand.data.elementType(),
                            shape.stages * shape.stageElements(), 1024);
  ring.bitmaps = kernel.shared("ring_bitmaps", kernel.i32(), shape.stages * shape.tileWords());
  ring.filled = kernel.shared("filled", kernel.i64(), shape.stages, 8);
  ring.drained = kernel.shared("drained", kernel.i64(), shape.stages, 8);
  kernel.when(tiles.thread < shape.stages, [&] {
    kernel.create<kernel::BarrierInitOp>(ring.filled + tiles.thread,
                                         Expr(int64_t{shape.producerWarps} * kWarpSize));
    kernel.create<kernel::BarrierInitOp>(ring.drained + tiles.thread, Expr(shape.consumerWarps()));
  });
  kernel.create<kernel::SyncBlockOp>();
}

LogicalResult lowerPipeline(ProgramBuilder &program, PipelineOp op) {
  TileShape shape(op);
  if (failed(verifyFits(op, shape, getArch(op))))
    return failure();
  Value features = op.getLoadRows().getFeatures();
  Value columnScale = op.getLoadRows().getColumnScale();
  int64_t width = widthOf(features);
  int64_t slabs = llvm::divideCeilSigned(width, shape.features);

  // cp.async moves whole, aligned chunks, and can't scale them.
  auto paddedWidth = static_cast<int64_t>(llvm::alignTo(width, kChunkFeatures));
  Value operand;
  if (columnScale || paddedWidth != width) {
    operand =
        program.allocate(program.rowsOf(features), paddedWidth, getElementTypeOrSelf(features));
    copyRows(program, features, columnScale, operand, paddedWidth);
  }
  Value plan = program.plan(op.getTiles(), "tiles",
                            {{"rows", shape.rows},
                             {"columns", shape.columns},
                             {"task_tiles", op.getTiling().getTaskTiles()}});
  Reduction reduction(program, op, op.getTiles(), plan);

  KernelBuilder kernel(program, "tiles", shape.threads(),
                       llvm::formatv("Aggregates {0} features on Tensor Cores, in {1}x{2} tiles.",
                                     width, shape.rows, shape.columns));
  kernel.getKernel().setMinBlocks(blocksPerSm(shape, getArch(op)));
  Expr tasks = kernel.planArray(plan, "tasks");
  Expr segments = kernel.planArray(plan, "segments");
  Expr rows = kernel.planArray(plan, "rows");
  Expr columns = kernel.planArray(plan, "columns");
  Expr bitmaps = kernel.planArray(plan, "bitmaps");
  Matrix original{kernel.tensor("features", features), width};
  Expr columnScales = kernel.tensor("column_scales", columnScale);
  Matrix prepared = operand ? Matrix{kernel.parameter("prepared", operand), paddedWidth} : original;
  Epilogue epilogue(kernel, reduction);
  TileKernel tiles{kernel,  shape,   epilogue, width,    segments,    rows,
                   columns, bitmaps, prepared, original, columnScales};

  takeTask(tiles, tasks, slabs);
  createRing(tiles);
  tiles.staging =
      kernel.shared("staging", kernel.f32(), shape.consumerWarps() * stagingElements(shape));
  // Consumers come first, since wgmma needs its four warps aligned.
  kernel.when(
      tiles.thread < int64_t{shape.consumerWarps()} * kWarpSize, [&] { buildConsumer(tiles); },
      [&] { buildProducer(tiles, op.getProducer()); });
  kernel.launch(program.count(plan, "tasks"), 1, slabs);
  joinPartials(program, reduction);
  return success();
}

} // namespace gnn
