#ifndef GNN_DIALECTS_GNN_GNNOPS_TD
#define GNN_DIALECTS_GNN_GNNOPS_TD

include "dialects/GNN/FormulaOps.td"
include "dialects/GNN/FusionOps.td"
include "dialects/GNN/GraphOps.td"
include "dialects/GNN/LayerOps.td"
include "dialects/GNN/LegacyOps.td"
include "dialects/GNN/RowOps.td"
include "dialects/GNN/TypedOps.td"

#endif
