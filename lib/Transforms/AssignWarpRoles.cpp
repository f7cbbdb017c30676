#include "dialects/GNN/GNNOps.h"
#include "gnn/Passes.h"

using namespace mlir;

namespace gnn {

#define GEN_PASS_DEF_ASSIGNWARPROLESPASS
#include "gnn/Passes.h.inc"

namespace {

struct Roles {
  Instruction instruction;
  int rowWarps;
  int featureWarps;
  int producerWarps;
  int stages;
};

/// With this many sums in each thread, three blocks of four consumers fit an SM's registers.
constexpr int kSumsPerThread = 64;
/// The feature rows that one block keeps in flight.
constexpr int kRingBytes = 48 << 10;

Roles chooseRoles(TilingAttr tiling, StringRef arch) {
  Roles roles{};
  int rows = tiling.getRows();
  int features = tiling.getFeatures();
  int consumers = std::max(rows * features / (32 * kSumsPerThread), 4);
  if (arch == "sm_90a" && rows >= 64) {
    roles.instruction = Instruction::Wgmma;
    roles.featureWarps = std::max(features / 128, 1);
    roles.rowWarps = std::max(consumers / roles.featureWarps, 4);
  } else {
    // Each band of rows loads every B fragment again, so features are divided first.
    roles.instruction = Instruction::Mma;
    roles.featureWarps = std::clamp(features / 32, 1, consumers);
    roles.rowWarps = std::min(consumers / roles.featureWarps, rows / 16);
  }
  if (roles.rowWarps * roles.featureWarps > 16)
    roles.rowWarps /= 2;
  int stageBytes = tiling.getColumns() * features * 2;
  roles.producerWarps = std::clamp(stageBytes / (16 << 10), 1, 4);
  roles.stages = std::clamp(kRingBytes / stageBytes, 2, 6);
  return roles;
}

void assignRoles(AggregateOp op, TilingAttr tiling) {
  Roles roles = chooseRoles(tiling, getArch(op));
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
  MultiplyOp::create(builder, roles.instruction, stage);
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
