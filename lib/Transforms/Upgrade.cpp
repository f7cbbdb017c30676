#include "lib/Analysis/Upgrade.h"

#include "gnn/Passes.h"

using namespace mlir;

namespace gnn {

#define GEN_PASS_DEF_UPGRADEPASS
#include "gnn/Passes.h.inc"

namespace {

struct Upgrade : impl::UpgradePassBase<Upgrade> {
  void runOnOperation() override {
    if (failed(upgradeSyntax(getOperation())))
      signalPassFailure();
  }
};

} // namespace
} // namespace gnn
