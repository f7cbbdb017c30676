#include "dialects/GNN/Fusion.h"
#include "gnn/Passes.h"
#include "lib/Analysis/CostModel.h"
#include "lib/Analysis/Model.h"
#include "lib/Analysis/Upgrade.h"

using namespace mlir;

namespace gnn {

#define GEN_PASS_DEF_TILEPASS
#include "gnn/Passes.h.inc"

namespace {

struct Tile : impl::TilePassBase<Tile> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(upgradeSyntax(getOperation())))
      return signalPassFailure();
    getOperation().walk([&](EdgeOp op) {
      if (!lacksSchedule(op))
        return;
      ScheduleChoice choice = chooseSchedule(op, getProfile(op.getGraph()));
      op.setScheduleAttr(choice.schedule);
      if (explain || choice.declinesTechnique)
        emitRemark(op.getLoc(), choice.reason);
    });
  }
};

} // namespace
} // namespace gnn
