// The passes that tell the compiler about the graph and the GPU.

#include "gnn/Compiler.h"
#include "gnn/Passes.h"
#include "lib/Analysis/Model.h"
#include "runtime/Graph/Graph.h"
#include "runtime/IO/GraphFile.h"

using namespace mlir;

namespace gnn {

#define GEN_PASS_DEF_ATTACHPROFILEPASS
#define GEN_PASS_DEF_SETTARGETPASS
#include "gnn/Passes.h.inc"

namespace {

struct AttachProfile : impl::AttachProfilePassBase<AttachProfile> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<func::FuncOp> model = findModel(getOperation());
    if (failed(model))
      return signalPassFailure();
    if (graph.empty()) {
      emitError(model->getLoc(), "--gnn-attach-profile needs graph=FILE");
      return signalPassFailure();
    }
    try {
      runtime::Place host;
      runtime::GraphFile file = runtime::readGraphFile(graph.getValue());
      setProfile(*model, runtime::Graph::fromEdgeList(host, file.edges)->profile(host));
    } catch (const std::exception &error) {
      emitError(UnknownLoc::get(&getContext()), error.what());
      signalPassFailure();
    }
  }
};

struct SetTarget : impl::SetTargetPassBase<SetTarget> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(verifyArch(arch, UnknownLoc::get(&getContext()))))
      return signalPassFailure();
    getOperation()->setAttr(GNNDialect::kArchAttr, StringAttr::get(&getContext(), arch));
  }
};

} // namespace
} // namespace gnn
