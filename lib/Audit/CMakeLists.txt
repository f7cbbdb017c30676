gnn_runtime_library(GNNMeters Meters/Energy.cpp Meters/Nvml.cpp Meters/Replay.cpp LINK GNNSupport)
target_link_libraries(GNNMeters PRIVATE ${CMAKE_DL_LIBS})

gnn_compiler_library(GNNAudit
  Accuracy.cpp Costs.cpp Platform.cpp ReportFile.cpp Summary.cpp Verifier.cpp
  LINK GNNCommandLine GNNCuda GNNIO GNNMeters)
target_link_libraries(GNNAudit PRIVATE Boost::headers nlohmann_json::nlohmann_json)
set_property(SOURCE Platform.cpp PROPERTY COMPILE_DEFINITIONS GNN_VERSION="${PROJECT_VERSION}")
