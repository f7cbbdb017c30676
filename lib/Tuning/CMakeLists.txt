gnn_compiler_library(GNNTuning Autotune.cpp Candidate.cpp Compile.cpp GpuTimer.cpp Store.cpp Trial.cpp
  LINK GNNCompiler GNNCuda GNNIO GNNMeters MLIRParser)
target_link_libraries(GNNTuning PRIVATE nlohmann_json::nlohmann_json)
