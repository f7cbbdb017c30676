gnn_compiler_library(GNNAnalysis
  CostModel.cpp Epilogues.cpp Estimate.cpp Fingerprint.cpp GatherSchedules.cpp Model.cpp
  RowExtents.cpp Target.cpp TileSchedules.cpp TileShape.cpp Upgrade.cpp WarpRoles.cpp Workload.cpp
  LINK GNNDialect GNNHostDialect MLIRFuncDialect)
