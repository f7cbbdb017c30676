#ifndef GNN_LIB_DRIVER_MODEL_SCHEDULES_H
#define GNN_LIB_DRIVER_MODEL_SCHEDULES_H

#include "runtime/Graph/Derived.h"

#include "mlir/IR/BuiltinOps.h"

/// Schedules as the IR shows them, in the order of their ops, so that a report can hold them.
namespace gnn::driver {

/// Autotunes a module that is prepared to be scheduled. Gives a schedule for each op that had none.
std::vector<std::string> autotuneSchedules(mlir::ModuleOp module, const runtime::Graphs &graphs,
                                           const runtime::Place &place, bool explain);

/// Gives another copy of that module the same schedules. Rejects any that don't fit it.
void setSchedules(mlir::ModuleOp module, const std::vector<std::string> &schedules);

/// Every schedule of a module that has been through the pipeline.
std::vector<std::string> listSchedules(mlir::ModuleOp module);

} // namespace gnn::driver

#endif
