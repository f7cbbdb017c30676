#ifndef GNN_LIB_TUNING_AUTOTUNE_H
#define GNN_LIB_TUNING_AUTOTUNE_H

#include "lib/Tuning/Store.h"
#include "lib/Tuning/Timer.h"

#include "mlir/IR/BuiltinOps.h"

namespace gnn::tuning {

/// Gives each unscheduled aggregation of a decomposed module the fastest of the cost model's
/// candidates: the stored one, or else the one that `timer` finds, which is then stored. A
/// candidate that doesn't fit the GPU is passed over. Throws a runtime::Error if none fits, or the
/// GPU fails. It tunes only the ops on `graph`, which is the one that the timer has.
void autotune(mlir::ModuleOp module, Timer &timer, const Store &store, bool explain,
              const runtime::GraphPath &graph = {});

} // namespace gnn::tuning

#endif
