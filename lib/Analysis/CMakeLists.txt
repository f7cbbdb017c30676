gnn_compiler_library(GNNAnalysis CostModel.cpp Model.cpp RowExtents.cpp TileShape.cpp
  WarpRoles.cpp
  LINK GNNDialect MLIRFuncDialect)
