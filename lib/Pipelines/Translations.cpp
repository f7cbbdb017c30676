#include "gnn/Compiler.h"
#include "lib/Pipelines/Pipelines.h"
#include "lib/Target/CUDA/Printer.h"
#include "lib/Target/Executable/Serializer.h"

#include "mlir/Tools/mlir-translate/Translation.h"

using namespace mlir;

namespace gnn {

// Both finish the pipeline first, so that a schedule edited after lowering is never ignored.

static LogicalResult translateToCuda(ModuleOp module, raw_ostream &out) {
  bool hasModel = !module.getOps<func::FuncOp>().empty();
  // An earlier command of a shell pipeline that failed leaves an empty input.
  if (module.getBody()->empty())
    return emitError(module.getLoc(), "the input holds no model and no kernel");
  if (hasModel && failed(finishPipeline(module)))
    return failure();
  return printCuda(module, out);
}

static LogicalResult translateToExecutable(ModuleOp module, raw_ostream &out) {
  if (failed(finishPipeline(module)))
    return failure();
  FailureOr<runtime::Executable> executable = buildExecutable(module);
  if (failed(executable))
    return failure();
  try {
    out << executable->serialize();
  } catch (const std::exception &error) {
    return emitError(module.getLoc(), error.what());
  }
  return success();
}

void registerTranslations() {
  TranslateFromMLIRRegistration("gnn-to-cuda", "Print the kernels as one CUDA file",
                                translateToCuda, registerDialects);
  TranslateFromMLIRRegistration("gnn-to-executable", "Save an executable for the runtime",
                                translateToExecutable, registerDialects);
}

} // namespace gnn
