#include "gnn/Passes.h"
#include "lib/Analysis/WarpRoles.h"

using namespace mlir;

namespace gnn {

#define GEN_PASS_DEF_ASSIGNWARPROLESPASS
#include "gnn/Passes.h.inc"

namespace {

struct AssignWarpRoles : impl::AssignWarpRolesPassBase<AssignWarpRoles> {
  void runOnOperation() override {
    getOperation().walk([](EdgeOp op) {
      auto tiles = op.getGraph().getDefiningOp<CondenseOp>();
      if (tiles && !op.getScheduleAttr())
        op.setScheduleAttr(chooseRoles(op, tiles.getTiling()).getRoles(op.getContext()));
    });
  }
};

} // namespace
} // namespace gnn
