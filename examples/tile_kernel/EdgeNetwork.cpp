// A fused Tensor Core kernel for a small network on every edge. docs/guide/tile-kernel.md explains
// it.

#include "dialects/GNN/Fusion.h"
#include "gnn/Compiler.h"
#include "lib/Conversion/Lowerings.h"
#include "lib/Conversion/Tile/Evaluation.h"
#include "lib/Conversion/Tile/Mma.h"

#include "mlir/Pass/Pass.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"

using namespace gnn;

/// Four warps, with 16 edges each.
constexpr int kEdges = 4 * kBand;

static Value yieldOf(Operation *op) {
  return op->getRegion(0).front().getTerminator()->getOperand(0);
}

/// Whether it copies each edge's source row, and then has only products and maps of that.
static bool isEdgeNetwork(FusionOp fusion) {
  SmallVector<Operation *> ops = getMembers(fusion);
  auto gather = dyn_cast<EdgeMapOp>(ops.front());
  if (!gather || gather.getInputs().size() != 1 || gather.getEndpoint(0) != Endpoint::Source ||
      !isa<BlockArgument>(yieldOf(gather)) || getSelfLoops(gather.getGraph()) || ops.size() < 2 ||
      !isa<CombineOp>(ops[1]) || fusion.getNumResults() != 1 ||
      lookThroughFusion(fusion.getResult(0)) != ops.back()->getResult(0))
    return false;
  Type element = getElementTypeOrSelf(gather.getInputs()[0]);
  return !element.isF32() && llvm::all_of(ops, [&](Operation *op) {
    int64_t width = widthOf(op->getResult(0));
    auto product = dyn_cast<CombineOp>(op);
    bool isStep = product ? !product.getTransposed()
                          : isa<MapOp>(op) && op->getNumOperands() == 1 &&
                                FormulaShape(op).heads == 1 &&
                                op->getRegion(0).getOps<HeadPeakOp>().empty();
    return (op == gather || (isStep && op->getOperand(0).getDefiningOp() == op->getPrevNode())) &&
           getElementTypeOrSelf(op->getResult(0)) == element &&
           llvm::is_contained({16, 32, 64, 128}, width);
  });
}

static RegisterTile applyWeight(CombineOp op, const Fragments &rows) {
  Matrix weight("weight", op.getWeight());
  auto outputs = static_cast<int>(widthOf(op));
  auto tile =
      SharedTile::allocate("weights", weight.element(), outputs, static_cast<int>(weight.width));
  gatherTile(tile, weight, [](Expr row) { return row; });
  exposeToTensorCores(bestInstruction());
  return multiply(rows, {tile, SharedOperand::Use::Transposed, bestInstruction()}, outputs);
}

static void applyMap(MapOp op, RegisterTile tile) {
  for (Expr half : unrolled("half", 2)) {
    Evaluation row; // What is the same for a whole row.
    auto evaluate = [&](Value value, Expr element) {
      Evaluation own = row;
      own.known[op.getBody()->getArgument(0)] = element;
      return own.evaluate(value);
    };
    for (auto sum : op.getBody()->getOps<HeadSumOp>()) {
      Expr total =
          tile.sumRow(half, [&](Expr element) { return evaluate(sum.getValue(), element); });
      row.known[sum] = let("row_sum", total);
    }
    tile.mapRow(half, [&](Expr element) { return evaluate(yieldOf(op), element); });
  }
}

static bool lowerEdgeNetwork(ProgramBuilder &program, FusionOp fusion) {
  if (!isEdgeNetwork(fusion))
    return false;
  SmallVector<Operation *> ops = getMembers(fusion);
  auto gather = cast<EdgeMapOp>(ops.front());
  Value edges = program.rowsOf(fusion.getResult(0));

  KernelBuilder kernel(program, "edge_network", 4 * kWarpSize, "Runs a network on each edge.");
  Matrix x("x", gather.getInputs()[0]), out("out", fusion.getResult(0));
  Expr count = parameter("edge_count", edges);
  Expr sources = csrArray(gather.getGraph(), "columns");
  Expr first = let("first", blockIndex() * kEdges);
  Expr band = let("band", threadIndex() / kWarpSize * kBand);

  auto rows = SharedTile::allocate("rows", x.element(), kEdges, static_cast<int>(x.width));
  gatherTile(rows, x, [&](Expr row) { return sources[minimum(first + row, count - 1)]; });

  RegisterTile tile = applyWeight(cast<CombineOp>(ops[1]), rows.readOperand(band));
  for (Operation *op : llvm::drop_begin(ops, 2))
    if (auto map = dyn_cast<MapOp>(op))
      applyMap(map, tile);
    else
      tile = applyWeight(cast<CombineOp>(op), tile.toOperand(x.element()));

  for (Expr half : unrolled("half", 2)) {
    Expr edge = let("edge", first + band + half * 8 + laneIndex() / 4);
    when(edge < count, [&] {
      Expr id = edgeIdAt(csrArray(gather.getGraph(), "edge_ids"), edge);
      tile.storeRow(half, [&](Expr column) { return out.at(id, column + laneIndex() % 4 * 2); });
    });
  }
  kernel.launch(edges, kEdges);
  return true;
}

namespace {
struct LowerEdgeNetworks
    : mlir::PassWrapper<LowerEdgeNetworks, mlir::OperationPass<mlir::ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(LowerEdgeNetworks)

  StringRef getArgument() const override { return "lower-edge-networks"; }
  void getDependentDialects(mlir::DialectRegistry &registry) const override {
    registerDialects(registry);
  }
  void runOnOperation() override {
    if (failed(lowerModel(getOperation(), lowerEdgeNetwork)))
      signalPassFailure();
  }
};
} // namespace

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  registerDialects(registry);
  registerPasses();
  mlir::PassRegistration<LowerEdgeNetworks>();
  return mlir::asMainReturnCode(mlir::MlirOptMain(argc, argv, "Lowers edge networks\n", registry));
}
