#ifndef GNN_LIB_TUNING_COMPILE_H
#define GNN_LIB_TUNING_COMPILE_H

#include "runtime/Cuda/Gpu.h"
#include "runtime/Execution/Executable.h"
#include "runtime/Graph/Derived.h"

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

/// Gives each of the model's graphs its profile, unless it has one or is quick.
mlir::LogicalResult attachProfiles(mlir::ModuleOp module, const runtime::Graphs &graphs,
                                   const runtime::Place &place);

/// Autotunes a prepared module, each op on its own graph, with the cache's stored results.
void autotuneOn(mlir::ModuleOp module, const runtime::Graphs &graphs, const runtime::Place &place,
                bool explain);

/// prepareToSchedule, with the graphs' profiles and the sizes of the place's GPU.
mlir::LogicalResult prepare(mlir::ModuleOp module, const runtime::Graphs &graphs,
                            const runtime::Place &place, llvm::StringRef arch);

/// gnn::compile, with the graphs themselves at hand. On failure it has emitted a diagnostic;
/// trouble with the GPU is thrown as a runtime::Error.
mlir::FailureOr<runtime::Executable> compile(mlir::ModuleOp module, const runtime::Graphs &graphs,
                                             const runtime::Place &place,
                                             const CompileOptions &options);

} // namespace gnn::tuning

#endif
