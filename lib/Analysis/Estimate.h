// How long a schedule takes, in microseconds: good for ranking schedules, not for promising times.
#ifndef GNN_LIB_ANALYSIS_ESTIMATE_H
#define GNN_LIB_ANALYSIS_ESTIMATE_H

#include "lib/Analysis/Workload.h"

namespace gnn {

double estimateTime(const Workload &work, GatherAttr gather);
double estimateTime(const Workload &work, TilingAttr tiling);
double estimateProductTime(const Costs &costs, CombineOp op, double rows, bool isFused);

} // namespace gnn

#endif
