// How long a schedule takes, in microseconds: good for ranking schedules, not for promising times.
#ifndef GNN_LIB_ANALYSIS_ESTIMATE_H
#define GNN_LIB_ANALYSIS_ESTIMATE_H

#include "lib/Analysis/Workload.h"

namespace gnn {

/// For a gather, a lockstep or a tiling.
double estimateTime(const Workload &work, mlir::Attribute schedule);
/// The part of estimateTime that is for tilings.
double estimateTiles(const Workload &work, TilingAttr tiling);
double estimateProductTime(const Costs &costs, CombineOp op, double rows, bool isFused);

} // namespace gnn

#endif
