#include "lib/Tuning/Compile.h"

#include "dialects/GNN/GNNOps.h"
#include "dialects/GNN/GpuSizes.h"
#include "gnn/Compiler.h"
#include "lib/Analysis/Model.h"
#include "lib/Pipelines/Pipelines.h"
#include "lib/Target/Executable/Serializer.h"
#include "lib/Tuning/Autotune.h"

#include <set>

using namespace mlir;

namespace gnn::tuning {

void attachGpuSizes(ModuleOp module, const runtime::GpuInfo &gpu, StringRef arch) {
  StringRef target = module->hasAttr(GNNDialect::kArchAttr) ? getArch(module) : arch;
  if (target == gpu.arch && !GpuSizes::of(module))
    GpuSizes{gpu.sms, gpu.l2Bytes, gpu.sharedBytesPerSm}.attachTo(module);
}

LogicalResult attachProfiles(ModuleOp module, const runtime::Graphs &graphs,
                             const runtime::Place &place) {
  FailureOr<func::FuncOp> model = findModel(module);
  if (failed(model))
    return failure();
  SmallVector<BlockArgument> arguments = getGraphArguments(*model);
  if (arguments.size() != graphs.given.size())
    return emitError(model->getLoc(), "the model takes ")
           << arguments.size() << (arguments.size() == 1 ? " graph" : " graphs")
           << ", but was given " << graphs.given.size();
  // What is compiled for one quick graph is to serve them all, so nothing is measured on it.
  for (auto [argument, graph] : llvm::zip_equal(arguments, graphs.given))
    if (!graph->isQuick() && !getProfile(argument))
      setProfile(argument, graph->profile(place));
  return success();
}

void autotuneOn(ModuleOp module, const runtime::Graphs &graphs, const runtime::Place &place,
                bool explain) {
  std::set<runtime::GraphPath> paths;
  module.walk([&](EdgeOp op) { paths.insert(getPath(op.getGraph())); });
  for (const runtime::GraphPath &path : paths)
    autotune(module, *createGpuTimer(graphs.at(place, path), place), Store::inCache(), explain,
             path);
}

LogicalResult prepare(ModuleOp module, const runtime::Graphs &graphs, const runtime::Place &place,
                      StringRef arch) {
  if (place.isGpu())
    attachGpuSizes(module, runtime::describeGpu(place.device), arch);
  return success(succeeded(attachProfiles(module, graphs, place)) &&
                 succeeded(prepareToSchedule(module, std::nullopt, arch)));
}

FailureOr<runtime::Executable> compile(ModuleOp module, const runtime::Graphs &graphs,
                                       const runtime::Place &place, const CompileOptions &options) {
  if (failed(prepare(module, graphs, place, options.arch)))
    return failure();
  if (options.autotune && !graphs.isAnyQuick()) {
    // A model whose tensors disagree is reported as such, not through its trials.
    if (failed(getSignature(*module.getOps<func::FuncOp>().begin())))
      return failure();
    autotuneOn(module, graphs, place, options.explain);
  }
  if ((options.explain && failed(explainSchedules(module))) || failed(finishPipeline(module)))
    return failure();
  FailureOr<runtime::Executable> executable = buildExecutable(module);
  if (succeeded(executable))
    executable->verify();
  return executable;
}

} // namespace gnn::tuning
