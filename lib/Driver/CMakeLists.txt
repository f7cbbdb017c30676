gnn_compiler_library(GNNDriver
  GraphFiles.cpp Options.cpp RunMain.cpp
  Model/ModelFile.cpp Model/Schedules.cpp
  Reports/Audit.cpp Reports/RecordedOptions.cpp
  Tensors/Check.cpp Tensors/Inputs.cpp Tensors/Print.cpp Tensors/RandomInput.cpp
  LINK GNNAudit GNNCommandLine GNNCompiler GNNCuda GNNInterpreter GNNIO GNNTuning MLIRParser)
target_link_libraries(GNNDriver PRIVATE nlohmann_json::nlohmann_json)
set_property(SOURCE Options.cpp PROPERTY COMPILE_DEFINITIONS GNN_VERSION="${PROJECT_VERSION}")
