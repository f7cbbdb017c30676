gnn_compiler_library(GNNAnalysis CostModel.cpp Model.cpp RowExtents.cpp
  LINK GNNDialect MLIRFuncDialect)
