#include "dialects/GNN/Fusion.h"
#include "gnn/Passes.h"

using namespace mlir;

namespace gnn {

#define GEN_PASS_DEF_CONDENSEPASS
#include "gnn/Passes.h.inc"

namespace {

struct Condense : impl::CondensePassBase<Condense> {
  void runOnOperation() override {
    DenseMap<std::tuple<Block *, Value, Attribute>, Value> condensed;
    getOperation().walk([&](EdgeOp op) {
      auto tiling = dyn_cast_if_present<TilingAttr>(op.getScheduleAttr());
      if (!tiling)
        return;
      Operation *kernel = getKernelOp(op);
      Value &tiles = condensed[{kernel->getBlock(), op.getGraph(), tiling}];
      if (!tiles) {
        OpBuilder builder(kernel);
        tiles = CondenseOp::create(builder, op.getLoc(), op.getGraph(), tiling);
      }
      op.getGraphMutable().assign(tiles);
      op.removeScheduleAttr();
    });
  }
};

} // namespace
} // namespace gnn
