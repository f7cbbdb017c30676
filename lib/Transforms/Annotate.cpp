// The passes that tell the compiler about the graph, the GPU and the user's wishes.

#include "gnn/Compiler.h"
#include "gnn/Passes.h"
#include "lib/Analysis/CostModel.h"
#include "lib/Analysis/Model.h"
#include "lib/IO/Graphs/GraphFile.h"
#include "runtime/Graph/Graph.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace gnn {

#define GEN_PASS_DEF_ATTACHPROFILEPASS
#define GEN_PASS_DEF_SETTARGETPASS
#define GEN_PASS_DEF_SETTECHNIQUESPASS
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
    SmallVector<BlockArgument> graphs = getGraphArguments(*model);
    if (argument >= graphs.size()) {
      emitError(model->getLoc(), "there is no graph ")
          << argument.getValue() << " among the " << graphs.size() << " that the model takes";
      return signalPassFailure();
    }
    try {
      runtime::Place host;
      io::GraphFile file = io::readGraphFile(graph.getValue());
      for (const std::string &assumption : file.assumptions)
        emitRemark(UnknownLoc::get(&getContext())) << graph.getValue() << ": " << assumption;
      setProfile(graphs[argument], runtime::Graph::fromEdgeList(host, file.edges)->profile(host));
    } catch (const std::exception &error) {
      InFlightDiagnostic said = emitError(UnknownLoc::get(&getContext()), error.what());
      if (StringRef(error.what()).contains(" --"))
        said.attachNote() << "graph= takes no flags; give them to 'gnn-graph convert', and use the "
                             "file that it writes";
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

struct SetTechniques : impl::SetTechniquesPassBase<SetTechniques> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(setTechniques(getOperation(), llvm::join(techniques, ","))))
      signalPassFailure();
  }
};

/// An inner op may still turn off the tiles that an outer one's techniques bring.
LogicalResult checkTilesAreAllowed(Operation *op) {
  auto own = op->getAttrOfType<DictionaryAttr>(GNNDialect::kTechniquesAttr);
  if (!own || getForced(op, Technique::Tiles) != false)
    return success();
  for (Technique technique : kTileTechniques)
    if (StringRef name = stringifyTechnique(technique);
        own.contains(name) && getForced(op, technique) == true)
      return emitError(isa<ModuleOp>(op) ? UnknownLoc::get(op->getContext()) : op->getLoc())
             << "technique '" << name << "' needs tiles, but 'tiles' is forced off";
  return success();
}

} // namespace

LogicalResult setTechniques(ModuleOp module, StringRef list) {
  MLIRContext *context = module.getContext();
  context->loadDialect<GNNDialect>();
  Location nowhere = UnknownLoc::get(context);
  NamedAttrList forced(module->getAttrOfType<DictionaryAttr>(GNNDialect::kTechniquesAttr));
  llvm::StringMap<bool> listed;
  for (StringRef item : llvm::split(list, ',')) {
    StringRef name = item.trim();
    if (name.empty())
      continue;
    bool isOn = !name.consume_front("no-");
    if (!symbolizeTechnique(name))
      return emitError(nowhere, "unknown technique '")
             << name << "'; there are " << listTechniques();
    if (listed.try_emplace(name, isOn).first->second != isOn)
      return emitError(nowhere, "technique '") << name << "' is forced both on and off";
    forced.set(name, BoolAttr::get(context, isOn));
  }
  if (!forced.empty())
    module->setAttr(GNNDialect::kTechniquesAttr, forced.getDictionary(context));
  return failure(module.walk([](Operation *op) { return WalkResult(checkTilesAreAllowed(op)); })
                     .wasInterrupted());
}

} // namespace gnn
