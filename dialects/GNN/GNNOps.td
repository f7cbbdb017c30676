#ifndef GNN_DIALECTS_GNN_GNNOPS_TD
#define GNN_DIALECTS_GNN_GNNOPS_TD

include "dialects/GNN/LayerOps.td"
include "dialects/GNN/PrimitiveOps.td"
include "dialects/GNN/ScheduleOps.td"

#endif
