#ifndef GNN_LIB_ANALYSIS_UPGRADE_H
#define GNN_LIB_ANALYSIS_UPGRADE_H

#include "mlir/IR/BuiltinOps.h"

namespace gnn {

/// Replaces the old syntax that a stored model may have, as `--gnn-upgrade` does. Whatever reads a
/// model's schedules or fusions calls this first, or `findModel`, which does.
mlir::LogicalResult upgradeSyntax(mlir::ModuleOp module);

} // namespace gnn

#endif
