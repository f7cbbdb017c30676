// The lowerings onto Tensor Cores: sparse products, attention and edge maps.

#include "lib/Conversion/Lowerings.h"
#include "lib/Conversion/TileScores.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace gnn {

static LogicalResult verifyTarget(Operation *op, const TileShape &shape) {
  if (shape.instruction == Instruction::Wgmma && !Target::of(op).hasWgmma)
    return op->emitOpError("needs sm_90a for wgmma, but the target is ") << getArch(op);
  return success();
}

static LogicalResult verifyResources(Operation *op, const TileShape &shape) {
  // An mma's sums can spill, but one wgmma's must all be in registers.
  constexpr int kRegistersBesideWgmma = 32;
  int registers = std::min(shape.sumsPerBand(), 64) + kRegistersBesideWgmma;
  if (shape.instruction == Instruction::Wgmma && registers > shape.mostRegisters())
    return op->emitOpError("needs ")
           << registers << " registers a thread for wgmma, but " << shape.threads() / kWarpSize
           << " warps leave each " << shape.mostRegisters();
  return verifySharedBytes(op, shape.sharedBytes());
}

static LogicalResult verifyRoles(EdgeOp op, const TileShape &shape) {
  if (shape.isHybrid || shape.columns > kWordColumns)
    return op.emitOpError("needs tiles of at most ")
           << kWordColumns << " columns that hold every edge, with no min_edges and not sparse";
  if (shape.rowWarps * kBand != shape.rows)
    return op.emitOpError("needs a row warp for every 16 of its ")
           << shape.rows << " rows, but has " << shape.rowWarps;
  if (shape.warpFeatures() < shape.headFeatures || shape.warpFeatures() > kWidestWarp)
    return op.emitOpError("gives a warp ")
           << shape.warpFeatures() << " features, but needs from " << shape.headFeatures
           << ", for a whole head, to " << kWidestWarp;
  if (shape.threads() > 32 * kWarpSize)
    return op.emitOpError("has ") << shape.threads() / kWarpSize << " warps, but a block holds 32";
  if (shape.instruction == Instruction::Wgmma && shape.rowWarps % 4 != 0)
    return op.emitOpError("needs its row warps in fours for wgmma, but has ") << shape.rowWarps;
  if (shape.skipsZeros && shape.hasKeys)
    return op.emitOpError("can't skip zeros, as its scores have a dot product");
  return success();
}

static Value planTiles(ProgramBuilder &program, Value tiles, bool findsEdges) {
  TilingAttr tiling = tiles.getDefiningOp<CondenseOp>().getTiling();
  return program.plan(tiles, "tiles",
                      {{"rows", tiling.getRows()},
                       {"columns", tiling.getColumns()},
                       {"task_tiles", tiling.getTaskTiles()},
                       {"order", static_cast<int64_t>(tiling.getOrder())},
                       {"min_edges", tiling.getMinEdges() > 1 ? tiling.getMinEdges() : 0},
                       {"sparse", tiling.getSparse()},
                       {"weighted", findsEdges}});
}

namespace {
struct PreparedRows {
  Matrix in(KernelBuilder &kernel, StringRef name) const {
    return {kernel.parameter(name, buffer), width};
  }

  Value buffer;
  int64_t width;
};
} // namespace

/// cp.async moves whole, aligned pieces of `bytes`, and can't scale them.
static PreparedRows prepareRows(ProgramBuilder &program, Value tensor, int bytes,
                                Value scale = nullptr) {
  Type element = getElementTypeOrSelf(tensor);
  auto width = static_cast<int64_t>(llvm::alignTo(widthOf(tensor), bytes / bytesOf(element)));
  if (!scale && width == widthOf(tensor))
    return {program.bufferOf(tensor), width};
  Value buffer = program.allocate(program.rowsOf(tensor), width, element);
  copyRows(program, tensor, scale, buffer, width);
  return {buffer, width};
}

/// A window's segments each gather an equal share of every row's edges that are in no tile.
static void findRest(TileKernel &tiles, Expr segment, Expr position, BandRow &row) {
  KernelBuilder &kernel = tiles.kernel;
  Expr offsets = kernel.planArray(tiles.plan, "rest_offsets");
  Expr share =
      kernel.let("share", Matrix{kernel.planArray(tiles.plan, "shares"), 2}.at(segment, 0));
  Expr first = kernel.let("first", offsets[position]);
  Expr count = kernel.let("count", offsets[position + 1] - first);
  Expr parts = kernel.let("parts", share[1]);
  Expr each = kernel.let("each", (count + parts - 1) / parts);
  Expr before = kernel.let("before", minimum(each * share[0], count));
  row.restBegin = kernel.let("rest_begin", first + before);
  row.restCount = kernel.let("rest_count", minimum(each, count - before));
}

static void sumSegment(TileKernel &tiles, const Consumer &consumer, Segment &segment) {
  KernelBuilder &kernel = tiles.kernel;
  const TileShape &shape = tiles.shape;
  Expr sums = kernel.array("sums", kernel.f32(), shape.sumsPerThread(), /*zeroed=*/true);
  segment.forEachStage(
      [&](const Stage &stage) { multiplyStage(tiles, consumer, stage.index, sums); });
  kernel.comment("Fragments become whole rows in shared memory, for wide stores.");
  for (int band = 0; band < shape.warpBands(); ++band) {
    BandRow &row = segment.rows[band];
    if (shape.isHybrid)
      findRest(tiles, segment.index, kernel.let("position", segment.positionIn(band)), row);
    storeBand(tiles, consumer, band, row, segment.firstPartial,
              sums + Expr(band) * shape.sumsPerBand());
  }
}

LogicalResult lowerPipeline(ProgramBuilder &program, AggregateOp op) {
  TileShape shape(op);
  if (failed(verifyTarget(op, shape)) || failed(verifyResources(op, shape)))
    return failure();
  int64_t width = widthOf(op.getResult());
  Value plan = planTiles(program, op.getGraph(), shape.isWeighted);
  PreparedRows operand =
      prepareRows(program, op.matchProduct().features, kAccessBytes, op.getColumnScale());
  Value weights = shape.isWeighted ? spreadWeights(program, op, plan) : nullptr;
  Reduction reduction(program, op, op.getGraph(), plan);
  reduction.tiled = op;

  KernelBuilder kernel(program, "tiles", shape.threads(),
                       llvm::formatv("Aggregates {0} features on Tensor Cores, in {1}x{2} tiles.",
                                     width, shape.rows, shape.columns));
  TileKernel tiles(kernel, shape, plan, width);
  tiles.pipeline = op;
  tiles.epilogue.emplace(kernel, reduction);
  tiles.operands.push_back({operand.in(kernel, "prepared"), {}});
  if (weights)
    tiles.weights.global = {kernel.parameter("tile_weights", weights), shape.weightElements()};
  tiles.build(
      [&](const Consumer &consumer, Segment &segment) { sumSegment(tiles, consumer, segment); });
  joinPartials(program, reduction);
  return success();
}

LogicalResult lowerScoresOnTiles(ProgramBuilder &program, EdgeOp op, RolesAttr roles) {
  std::optional<ScoreForm> matched = ScoreForm::match(op);
  if (!matched)
    return op.emitOpError("is neither attention nor an edge map");
  const ScoreForm &form = *matched;
  Value graph = op.getGraph();
  if (!graph.getDefiningOp<CondenseOp>())
    return op.emitOpError("needs tiles that come from gnn.condense");
  TileShape shape(graph.getDefiningOp<CondenseOp>().getTiling(), form);
  shape.setRoles(roles);
  if (failed(verifyRoles(op, shape)) || failed(verifyTarget(op, shape)) ||
      failed(verifyResources(op, shape)))
    return failure();
  Value plan = planTiles(program, graph, shape.findsEdges);
  SmallVector<BlockArgument> sourceInputs = form.narrowInputs(Endpoint::Source);
  auto sourceValues = llvm::map_to_vector(sourceInputs, [&](BlockArgument input) {
    return prepareRows(program, form.tensorOf(input), kSmallestCopy);
  });
  std::optional<Reduction> reduction;
  if (form.value) {
    reduction.emplace(program, cast<AggregateOp>(*op), graph, plan);
    reduction->tiled = op;
  } else if (getSelfLoops(graph)) {
    clearBuffer(program, op->getResult(0)); // No tile holds a dropped loop.
  }

  KernelBuilder kernel(program, form.value ? "attention_tiles" : "edge_map_tiles", shape.threads(),
                       llvm::formatv("{0} {1} x {2} features on Tensor Cores, in {3}x{4} tiles.",
                                     form.value ? "Attends to" : "Multiplies", form.shape.heads,
                                     shape.headWidth, shape.rows, shape.columns));
  TileKernel tiles(kernel, shape, plan, form.shape.width);
  if (reduction)
    tiles.epilogue.emplace(kernel, *reduction);
  for (Value rows : form.stagedTensors()) {
    bool isValues = form.value && rows == form.tensorOf(form.value);
    tiles.operands.push_back(
        {{kernel.tensor(isValues ? "values" : "keys", rows), tiles.width}, {}});
  }
  for (auto [input, values] : llvm::zip(sourceInputs, sourceValues))
    tiles.sourceValues.push_back(
        {input, values.in(kernel, "in"), shape.valuesPerColumn(form.tensorOf(input)), {}});
  (form.value ? buildAttention : buildEdgeMap)(tiles, form);
  if (reduction)
    joinPartials(program, *reduction);
  return success();
}

} // namespace gnn
