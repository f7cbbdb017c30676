#ifndef GNN_LIB_PIPELINES_PIPELINES_H
#define GNN_LIB_PIPELINES_PIPELINES_H

#include "mlir/IR/BuiltinOps.h"

namespace gnn {

/// Runs whatever is left of --gnn-pipeline, with the profile and target that the module has.
mlir::LogicalResult finishPipeline(mlir::ModuleOp module);

/// Registers --gnn-to-cuda and --gnn-to-executable.
void registerTranslations();

} // namespace gnn

#endif
