gnn_compiler_library(GNNGraphTool
  Generate.cpp GraphMain.cpp Info.cpp Layout.cpp Plot.cpp Schedule.cpp
  LINK GNNCommandLine GNNCompiler GNNExecution GNNGraph GNNIO MLIRParser
  nlohmann_json::nlohmann_json)
set_property(SOURCE GraphMain.cpp PROPERTY COMPILE_DEFINITIONS GNN_VERSION="${PROJECT_VERSION}")
