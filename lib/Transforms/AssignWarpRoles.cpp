#include "gnn/Passes.h"
#include "lib/Analysis/WarpRoles.h"

using namespace mlir;

namespace gnn {

#define GEN_PASS_DEF_ASSIGNWARPROLESPASS
#include "gnn/Passes.h.inc"

namespace {

void assignRoles(AggregateOp op, TilingAttr tiling) {
  TileShape roles = chooseRoles(op, tiling);
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  auto pipeline =
      PipelineOp::create(builder, op.getType(), op.getReducer(), op.getGraph(), op.getRowScale(),
                         roles.stages, roles.producerWarps, roles.rowWarps, roles.featureWarps);
  auto enter = [&](Region &role) {
    return builder.createBlock(&role, {}, builder.getType<StageType>(), op.getLoc())
        ->getArgument(0);
  };
  Value stage = enter(pipeline.getProducer());
  SparseProduct product = op.matchProduct();
  if (product.weights)
    LoadWeightsOp::create(builder, stage, product.weights);
  else
    LoadBitmapOp::create(builder, stage);
  LoadRowsOp::create(builder, stage, product.features, op.getColumnScale());
  stage = enter(pipeline.getConsumer());
  MultiplyOp::create(builder, roles.instruction, stage, roles.skipsZeros, roles.terms == 2);
  op.replaceAllUsesWith(pipeline.getResult());
  op.erase();
}

struct AssignWarpRoles : impl::AssignWarpRolesPassBase<AssignWarpRoles> {
  void runOnOperation() override {
    getOperation().walk([](AggregateOp op) {
      if (auto tiles = op.getGraph().getDefiningOp<CondenseOp>())
        assignRoles(op, tiles.getTiling());
    });
  }
};

} // namespace
} // namespace gnn
