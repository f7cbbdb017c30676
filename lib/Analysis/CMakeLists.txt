gnn_compiler_library(GNNAnalysis
  CostModel.cpp Epilogues.cpp Estimate.cpp GatherSchedules.cpp Model.cpp RowExtents.cpp Target.cpp
  TileSchedules.cpp TileShape.cpp WarpRoles.cpp Workload.cpp
  LINK GNNDialect MLIRFuncDialect)
