// Lowers attention, sums with computed weights and edge maps onto tiles.

#include "lib/Conversion/Lowerings.h"
#include "lib/Conversion/Windows/MessageSums.h"

namespace gnn {
namespace {

struct EdgeMapKernel : ScoreKernel {
  using ScoreKernel::ScoreKernel;

  /// Starts to load the id of each of the lane's elements that is an edge.
  Array fetchEdgeIds() const {
    Array ids = words("ids", shape.elementsPerLane());
    Expr place = Array("place", i32(), 1, /*zeroed=*/true);
    // The ids are in the order of their bits: every register's low half, and then the high halves.
    for (Expr high : unrolled("high", 2))
      for (Expr j : unrolled("j", ids.size / 2)) {
        Expr isEdge = let("is_edge", hasBit(bits, high * 16 + j));
        ids.part(j * 2 + high, 1).fetch(edgeIds + *place, isEdge);
        when(isEdge, [&] { place.add(0, 1); });
      }
    return ids;
  }

  void consumeSegment() override {
    EdgeOp op = form.op;
    Matrix out("out", op->getResult(0));
    startSegment();
    forEachStage([&](const Stage &filled) {
      enter(filled);
      Array ids = fetchEdgeIds(), results("results", out.element(), ids.size * heads);
      for (Expr head : unrolled("head", heads)) {
        RegisterTile dots = multiplyKeys(head);
        for (Expr i : unrolled("i", ids.size))
          results.store(i * heads + head,
                        formulaOn(elementAt(i, ids[i]), head, dots[i])(form.score));
      }
      for (Expr i : unrolled("i", ids.size)) {
        TileElement element = elementAt(i, ids[i]);
        when(element.isEdge && hasHead(0) && AddedLoops(op.getGraph()).hasRow(element.id),
             [&] { out.write(element.id, firstHead, results.part(i, heads)); });
      }
    });
  }
};

struct SumKernel : ScoreKernel {
  using ScoreKernel::ScoreKernel;

  void consumeSegment() override {
    startSegment();
    MessageSums sums(*this);
    forEachStage([&](const Stage &filled) {
      sums.enter(filled);
      for (Expr head : unrolled("head", heads))
        sums.addElements(head, multiplyKeys(head), {});
    });
    sums.store();
  }
};

mlir::LogicalResult verifyRoles(const ScoreForm &form, const TileShape &shape) {
  EdgeOp op = form.op;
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
  if (StringRef obstacle = getSkippingObstacle(form); shape.skipsZeros && !obstacle.empty())
    return op.emitOpError("can't skip zeros, as ") << obstacle;
  return mlir::success();
}

} // namespace

mlir::LogicalResult lowerScoresOnTiles(ProgramBuilder &program, const ScoreForm &form,
                                       RolesAttr roles) {
  EdgeOp op = form.op;
  Value graph = op.getGraph();
  if (!graph.getDefiningOp<CondenseOp>())
    return op.emitOpError("needs tiles that come from gnn.condense");
  TileShape shape(graph.getDefiningOp<CondenseOp>().getTiling(), form);
  shape.setRoles(roles);
  if (failed(verifyRoles(form, shape)))
    return mlir::failure();
  mlir::FailureOr<Value> plan = planTiles(program, op, shape);
  if (failed(plan))
    return plan;
  SmallVector<std::pair<BlockArgument, Buffer>> sourceValues;
  for (BlockArgument input : form.narrowInputs(Endpoint::Source))
    sourceValues.emplace_back(input, prepareRows(program, form.tensorOf(input), kSmallestCopy));
  SmallVector<Reduction, 1> reductions;
  if (!shape.isEdgeMap())
    reductions = listReductions(program, cast<AggregateOp>(*op), *plan);
  else if (getSelfLoops(graph))
    clearBuffer(program, op->getResult(0)); // No tile holds a dropped loop.

  using Words = std::pair<StringRef, StringRef>;
  auto [name, verb] = isSoftmax(op)       ? Words("attention_tiles", "Attends to ")
                      : shape.isEdgeMap() ? Words("edge_map_tiles", "Multiplies ")
                                          : Words("sum_tiles", "Sums ");
  KernelBuilder kernel(program, name, shape.threads(),
                       verb + Twine(form.shape.heads) + " x " + Twine(shape.headWidth) +
                           " features on Tensor Cores, in " + Twine(shape.rows) + "x" +
                           Twine(shape.columns) + " tiles.");
  std::unique_ptr<ScoreKernel> tiles;
  if (isSoftmax(op))
    tiles = makeAttention(form, shape, *plan);
  else if (shape.isEdgeMap())
    tiles = std::make_unique<EdgeMapKernel>(form, shape, *plan);
  else
    tiles = std::make_unique<SumKernel>(form, shape, *plan);
  tiles->epilogues.append(reductions.begin(), reductions.end());
  for (Value rows : form.stagedTensors())
    tiles->operands.push_back(
        {{form.value && rows == form.tensorOf(form.value) ? "values" : "keys", rows}});
  for (auto [input, buffer] : sourceValues)
    tiles->sourceValues.push_back(
        {input, {"in", buffer}, shape.valuesPerColumn(form.tensorOf(input))});
  tiles->build();
  if (!reductions.empty())
    joinPartials(program, reductions);
  return mlir::success();
}

} // namespace gnn
