gnn_compiler_library(GNNAnalysis CostModel.cpp Model.cpp RowExtents.cpp TileShape.cpp
  LINK GNNDialect MLIRFuncDialect)
