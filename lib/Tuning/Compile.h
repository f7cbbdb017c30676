#ifndef GNN_LIB_TUNING_COMPILE_H
#define GNN_LIB_TUNING_COMPILE_H

#include "runtime/Cuda/Gpu.h"
#include "runtime/Execution/Executable.h"
#include "runtime/Graph/Graph.h"

#include "mlir/IR/BuiltinOps.h"

namespace gnn::tuning {

struct CompileOptions {
  /// For a module that has no target.
  std::string arch;
  /// Needs a place on a GPU. Ignored for a quick graph.
  bool autotune = false;
  /// Gives each schedule, and its reason, as remarks.
  bool explain = false;
};

/// Records the GPU's sizes on a module that has none, if the module's target, or else `arch`, is
/// the GPU's own. Any other target is meant for another GPU.
void attachGpuSizes(mlir::ModuleOp module, const runtime::GpuInfo &gpu, llvm::StringRef arch);

/// prepareToSchedule, with the graph's profile and the sizes of the place's GPU.
mlir::LogicalResult prepare(mlir::ModuleOp module, const runtime::Graph &graph,
                            const runtime::Place &place, llvm::StringRef arch);

/// gnn::compile, with the graph itself at hand. On failure it has emitted a diagnostic; trouble
/// with the GPU is thrown as a runtime::Error.
mlir::FailureOr<runtime::Executable> compile(mlir::ModuleOp module, const runtime::Graph &graph,
                                             const runtime::Place &place,
                                             const CompileOptions &options);

} // namespace gnn::tuning

#endif
