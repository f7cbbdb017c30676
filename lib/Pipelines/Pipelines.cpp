#include "lib/Pipelines/Pipelines.h"

#include "dialects/GNN/Fusion.h"
#include "dialects/Host/HostOps.h"
#include "gnn/Compiler.h"
#include "gnn/Passes.h"
#include "lib/Analysis/Model.h"
#include "lib/Target/Executable/Serializer.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Pass/PassManager.h"

using namespace mlir;

namespace gnn {
namespace {

#define GEN_PASS_REGISTRATION
#include "gnn/Passes.h.inc"

struct PipelineOptions : PassPipelineOptions<PipelineOptions> {
  Option<std::string> graph{*this, "graph", llvm::cl::desc("A graph file")};
  Option<std::string> arch{*this, "arch", llvm::cl::desc("Such as sm_80 or sm_90a")};
  ListOption<std::string> techniques{*this, "techniques",
                                     llvm::cl::desc("To force, such as tiles,no-reorder")};
  Option<bool> explain{*this, "explain", llvm::cl::desc("Give each schedule's reason as a remark")};
};

/// What comes before any schedule is chosen.
void addRewrites(OpPassManager &passes) {
  passes.addPass(createDecomposePass());
  passes.addPass(createFusePass());
  passes.addPass(createOrderProductsPass());
  passes.addPass(createFoldEpiloguesPass());
}

void addScheduling(OpPassManager &passes, const PipelineOptions &options) {
  if (!options.graph.empty())
    passes.addPass(createAttachProfilePass({.graph = options.graph}));
  if (!options.arch.empty())
    passes.addPass(createSetTargetPass({options.arch}));
  // With none to set, it still checks those that the text forces.
  passes.addPass(createSetTechniquesPass({llvm::to_vector(options.techniques)}));
  addRewrites(passes);
  passes.addPass(createTilePass({options.explain}));
  passes.addPass(createCondensePass());
  passes.addPass(createAssignWarpRolesPass());
}

void addPipeline(OpPassManager &passes, const PipelineOptions &options) {
  addScheduling(passes, options);
  passes.addPass(createLowerPass());
  passes.addPass(createPrepareForEmissionPass());
}

} // namespace

void registerDialects(DialectRegistry &registry) {
  registry.insert<GNNDialect, kernel::KernelDialect, host::HostDialect, arith::ArithDialect,
                  func::FuncDialect, math::MathDialect, scf::SCFDialect>();
}

void registerPasses() {
  registerGNNPasses();
  PassPipelineRegistration<PipelineOptions>(
      "gnn-schedule", "Decomposes and schedules a model, and stops before lowering it",
      addScheduling);
  PassPipelineRegistration<PipelineOptions>(
      "gnn-pipeline", "Compiles a model to kernels and a host program", addPipeline);
}

LogicalResult finishPipeline(ModuleOp module) {
  PassManager passes(module->getName());
  addPipeline(passes, PipelineOptions());
  return passes.run(module);
}

LogicalResult prepareToSchedule(ModuleOp module, const std::optional<runtime::Profile> &profile,
                                StringRef arch) {
  FailureOr<func::FuncOp> model = findModel(module);
  if (failed(model) || failed(setTechniques(module, "")))
    return failure();
  if (BlockArgument first = getGraphArguments(*model).front(); profile && !getProfile(first))
    setProfile(first, *profile);
  if (!module->hasAttr(GNNDialect::kArchAttr)) {
    if (failed(verifyArch(arch, UnknownLoc::get(module.getContext()))))
      return failure();
    module->setAttr(GNNDialect::kArchAttr, StringAttr::get(module.getContext(), arch));
  }
  PassManager passes(module->getName());
  addRewrites(passes);
  return passes.run(module);
}

LogicalResult explainSchedules(ModuleOp module) {
  PassManager passes(module->getName());
  passes.addPass(createTilePass({/*explain=*/true}));
  if (failed(passes.run(module)))
    return failure();
  module.walk([](Operation *op) {
    if (auto edges = dyn_cast<EdgeOp>(op); edges && edges.getScheduleAttr())
      emitRemark(op->getLoc(), "schedule ") << edges.getScheduleAttr();
    else if (auto condense = dyn_cast<CondenseOp>(op))
      emitRemark(op->getLoc(), "schedule ") << condense.getTiling();
    else if (isa<FusionOp>(op) && getChainSchedule(op))
      emitRemark(op->getLoc(), "schedule ") << getChainSchedule(op);
  });
  return success();
}

FailureOr<runtime::Executable> compile(ModuleOp module, const runtime::Profile &profile,
                                       StringRef arch) {
  if (failed(prepareToSchedule(module, profile, arch)) || failed(finishPipeline(module)))
    return failure();
  return buildExecutable(module);
}

} // namespace gnn
