gnn_compiler_library(GNNAnalysis
  Chains/Legality.cpp Chains/Loads.cpp Chains/Plan.cpp Chains/Schedule.cpp Chains/Sweeps.cpp
  Chains/Times.cpp
  CostModel.cpp Demand.cpp Epilogues.cpp Estimate.cpp Fingerprint.cpp GatherSchedules.cpp
  LockstepSchedules.cpp Model.cpp Profiles.cpp RowExtents.cpp Target.cpp TileEstimate.cpp
  TileSchedules.cpp TileShape.cpp Upgrade.cpp WarpRoles.cpp Workload.cpp
  LINK GNNDialect GNNGraph GNNHostDialect MLIRFuncDialect)
