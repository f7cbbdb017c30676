#include "lib/Tuning/Compile.h"

#include "gnn/Compiler.h"
#include "lib/Pipelines/Pipelines.h"
#include "lib/Target/Executable/Serializer.h"
#include "lib/Tuning/Autotune.h"

using namespace mlir;

namespace gnn::tuning {

FailureOr<runtime::Executable> compile(ModuleOp module, const runtime::Graph &graph,
                                       const runtime::Place &place, const CompileOptions &options) {
  if (failed(prepareToSchedule(module, graph.profile(place), options.arch)))
    return failure();
  if (options.autotune) {
    // A model whose tensors disagree is reported as such, not through its trials.
    if (failed(getSignature(*module.getOps<func::FuncOp>().begin())))
      return failure();
    autotune(module, *createGpuTimer(graph, place), Store::inCache(), options.explain);
  }
  if ((options.explain && failed(explainSchedules(module))) || failed(finishPipeline(module)))
    return failure();
  return buildExecutable(module);
}

} // namespace gnn::tuning
