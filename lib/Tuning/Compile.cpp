#include "lib/Tuning/Compile.h"

#include "dialects/GNN/GNNOps.h"
#include "dialects/GNN/GpuSizes.h"
#include "gnn/Compiler.h"
#include "lib/Pipelines/Pipelines.h"
#include "lib/Target/Executable/Serializer.h"
#include "lib/Tuning/Autotune.h"

using namespace mlir;

namespace gnn::tuning {

void attachGpuSizes(ModuleOp module, const runtime::GpuInfo &gpu, StringRef arch) {
  StringRef target = module->hasAttr(GNNDialect::kArchAttr) ? getArch(module) : arch;
  if (target == gpu.arch && !GpuSizes::of(module))
    GpuSizes{gpu.sms, gpu.l2Bytes, gpu.sharedBytesPerSm}.attachTo(module);
}

LogicalResult prepare(ModuleOp module, const runtime::Graph &graph, const runtime::Place &place,
                      StringRef arch) {
  if (place.isGpu())
    attachGpuSizes(module, runtime::describeGpu(place.device), arch);
  // What is compiled for one quick graph is to serve them all, so nothing is measured on it.
  auto profile = graph.isQuick() ? std::nullopt : std::optional(graph.profile(place));
  return prepareToSchedule(module, profile, arch);
}

FailureOr<runtime::Executable> compile(ModuleOp module, const runtime::Graph &graph,
                                       const runtime::Place &place, const CompileOptions &options) {
  if (failed(prepare(module, graph, place, options.arch)))
    return failure();
  if (options.autotune && !graph.isQuick()) {
    // A model whose tensors disagree is reported as such, not through its trials.
    if (failed(getSignature(*module.getOps<func::FuncOp>().begin())))
      return failure();
    autotune(module, *createGpuTimer(graph, place), Store::inCache(), options.explain);
  }
  if ((options.explain && failed(explainSchedules(module))) || failed(finishPipeline(module)))
    return failure();
  FailureOr<runtime::Executable> executable = buildExecutable(module);
  if (succeeded(executable))
    executable->verify();
  return executable;
}

} // namespace gnn::tuning
