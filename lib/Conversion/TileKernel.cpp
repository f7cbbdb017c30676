#include "lib/Conversion/TileKernel.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace gnn {

Expr Descriptor::advanced(Expr elements) const {
  ImplicitLocOpBuilder &builder = low.builder();
  Value word = (low + elements / 8 * step).value();
  return Expr(builder, arith::ExtUIOp::create(builder, builder.getI64Type(), word)) | high;
}

Expr TileKernel::placeOf(Expr column, Expr chunk) const {
  int panelChunks = shape.panelFeatures() / shape.chunkFeatures();
  bool isOnePanel = shape.panelFeatures() == shape.features;
  Expr panel = isOnePanel ? 0 : chunk / panelChunks * shape.columns * shape.panelFeatures();
  Expr row = panel + column * shape.panelFeatures();
  Expr withinPanel = isOnePanel ? chunk : chunk % panelChunks;
  Expr swizzle = column / (8 / panelChunks) % panelChunks;
  return row + (withinPanel ^ swizzle) * shape.chunkFeatures();
}

Expr TileKernel::startOf(Expr feature) const {
  Expr panel = feature / shape.panelFeatures() * (Expr(shape.columns) * shape.panelFeatures());
  return panel + feature % shape.panelFeatures();
}

Descriptor TileKernel::describe(Expr start, Reading reading) const {
  constexpr int kPanelStrideUnit = 1 << 16;
  auto addressOf = [&](Expr pointer) {
    return kernel.call<kernel::SharedAddressOp>(pointer) >> 4 & 0x3FFF;
  };
  int64_t rowBytes = int64_t{shape.panelFeatures()} * shape.elementBytes;
  uint64_t eightRowStride = 8 * rowBytes / kAccessBytes;
  uint64_t swizzle = 8 - llvm::Log2_64(rowBytes); // 1, 2 and 3 mean 128, 64 and 32 bytes.
  auto high = static_cast<int64_t>(eightRowStride << 32 | swizzle << 62);
  if (reading == Reading::RowsAndOnes) {
    Expr address = kernel.let("address", addressOf(start));
    Expr low = address + (addressOf(ones()) - address) * kPanelStrideUnit;
    return {kernel.let("descriptor", low), high, 1 - kPanelStrideUnit};
  }
  // One instruction's columns never leave their panel.
  int64_t panelStride = reading == Reading::Columns ? 1 : shape.columns * rowBytes / kAccessBytes;
  return {kernel.let("descriptor", addressOf(start) | panelStride * kPanelStrideUnit), high};
}

void TileKernel::multiplyPair(Expr sums, Expr a, Expr b) const {
  for (int block : {0, 1}) {
    Expr target = sums + Expr(block) * kFragment;
    kernel.create<kernel::MmaOp>(target, a, b + Expr(block) * 2,
                                 operands.front().ring.elementType());
  }
}

RowPart TileKernel::locate(Expr paddedFeature, int64_t rowWidth) const {
  if (shape.headFeatures == shape.headWidth) {
    Expr feature = kernel.let("feature", paddedFeature);
    return {feature, isWithin(feature, rowWidth, shape.features)};
  }
  Expr padded = kernel.let("padded", paddedFeature);
  Expr within = kernel.let("within", padded % shape.headFeatures);
  Expr feature = kernel.let("feature", padded / shape.headFeatures * shape.headWidth + within);
  Expr isInHead = within < shape.headWidth;
  return {feature, both(isInHead, feature < rowWidth)};
}

Expr StagedValues::slotOf(Expr column) {
  Expr slot = column % 2 * 32;
  slot = slot + column / 8 * 4;
  return slot + column / 2 % 4;
}

Expr TileKernel::firstValueOf(const StagedValues &values) const {
  if (values.global.width <= values.count)
    return 0;
  return firstFeature / (Expr(shape.headFeatures) * values.count) * values.count;
}

Expr TileKernel::stagingOf(const Consumer &consumer) const {
  return staging + consumer.warp * shape.stagingWords();
}

Expr TileKernel::viewStaging(const Consumer &consumer, StringRef name, Type element) const {
  Type view = kernel::PointerType::get(element, kernel::MemorySpace::Shared);
  return kernel.let(name, kernel.call<kernel::ViewAsOp>(view, stagingOf(consumer), element));
}

Expr TileKernel::targetOf(Expr row, Expr firstPartial, Expr windowRow) {
  Expr partial = (firstPartial + windowRow) ^ -1;
  return select(firstPartial < 0, row, partial);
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

static void declareRing(TileKernel &tiles) {
  KernelBuilder &kernel = tiles.kernel;
  const TileShape &shape = tiles.shape;
  auto staged = [&](StringRef name, int perTile, int slots) {
    Expr global = kernel.planArray(tiles.plan, name);
    Expr ring = kernel.shared(("ring_" + name).str(), global.elementType(), slots * perTile);
    return StagedArray{{global, perTile}, ring};
  };
  // The swizzle is a function of the address, and repeats every 1024 bytes.
  for (StagedArray &rows : tiles.operands)
    rows.ring = kernel.shared("ring_rows", rows.global.data.elementType(),
                              shape.stages * shape.rowElements() + shape.onesElements(), 1024);
  tiles.columns = staged("columns", shape.columns, 2 * shape.stages);
  if (shape.loadsBitmap())
    tiles.bitmaps = staged("bitmaps", shape.bitmapWords(), shape.stages);
  if (shape.isSparse)
    tiles.patterns = staged("patterns", shape.patternWords(), shape.stages);
  if (shape.findsEdges)
    tiles.wordEdges = staged("word_edges", shape.bitmapWords(), shape.stages);
  if (tiles.weights.isSet())
    tiles.weights.ring = kernel.shared("ring_weights", tiles.weights.global.data.elementType(),
                                       shape.stages * shape.weightElements());
  for (StagedValues &values : tiles.sourceValues)
    values.ring = kernel.shared("ring_values", values.global.data.elementType(),
                                shape.stages * kWordColumns * values.count);
  tiles.filled = kernel.shared("filled", kernel.i64(), shape.stages, 8);
  tiles.drained = kernel.shared("drained", kernel.i64(), shape.stages, 8);
  tiles.staging =
      kernel.shared("staging", kernel.f32(), shape.consumerWarps() * shape.stagingWords());
}

static void startRing(TileKernel &tiles) {
  KernelBuilder &kernel = tiles.kernel;
  const TileShape &shape = tiles.shape;
  kernel.when(tiles.thread < shape.stages, [&] {
    kernel.create<kernel::BarrierInitOp>(
        tiles.filled + tiles.thread, Expr(shape.loadingThreads()) + (tiles.filler ? kWarpSize : 0));
    kernel.create<kernel::BarrierInitOp>(tiles.drained + tiles.thread,
                                         Expr(shape.consumerWarps()) * kWarpSize);
  });
  Expr firstTurn = minimum(tiles.tileEnd - tiles.tileBegin, shape.stages);
  Expr count = kernel.let("first_columns", firstTurn * shape.columns);
  kernel.loop("i", tiles.thread, count, shape.threads(), /*unroll=*/1, [&](Expr i) {
    tiles.columns.ring.store(i, tiles.columns.global.at(tiles.tileBegin, 0)[i]);
  });
  if (shape.hasOnes()) {
    kernel.loop("i", tiles.thread, shape.onesElements(), shape.threads(), /*unroll=*/1,
                [&](Expr i) { tiles.ones().store(i, 1); });
    kernel.create<kernel::FenceAsyncProxyOp>();
  }
  kernel.create<kernel::SyncBlockOp>();
}

static void buildRoles(TileKernel &tiles, TileKernel::SegmentWork work) {
  KernelBuilder &kernel = tiles.kernel;
  if (tiles.shape.producerWarps == 0)
    return buildConsumer(tiles, work);
  // Consumers come first, since wgmma needs its four warps aligned.
  Expr consumers = Expr(tiles.shape.consumerWarps()) * kWarpSize;
  // Only after a shuffle can ptxas tell that no warp is divided, and use its uniform registers.
  Expr first = tiles.shape.hasScores() ? kernel.shuffle(tiles.thread, 0, kWarpSize) : tiles.thread;
  kernel.when(
      first < consumers, [&] { buildConsumer(tiles, work); },
      [&] {
        kernel.comment("Producer warps: gather each tile into the next free stage.");
        Expr producer = kernel.let("producer", tiles.thread - consumers);
        kernel.loop("tile", tiles.tileBegin, tiles.tileEnd, 1, /*unroll=*/1,
                    [&](Expr tile) { produceTile(tiles, producer, tile); });
        kernel.create<kernel::WaitForCopiesOp>();
      });
}

void TileKernel::build(SegmentWork work) {
  int64_t slabs = shape.slabs(width);
  kernel.getKernel().setMinBlocks(shape.blocksPerSm(Target::of(kernel.getKernel())));
  declareRing(*this);
  takeTask(*this, slabs);
  startRing(*this);
  buildRoles(*this, work);
  kernel.launch(kernel.getProgram().count(plan, "tasks"), 1, slabs);
}

} // namespace gnn
