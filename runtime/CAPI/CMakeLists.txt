gnn_runtime_library(GNNRuntimeCAPI Convert.cpp EdgeCheck.cpp Errors.cpp Runtime.cpp
  LINK GNNCuda dlpack::dlpack)
set_property(SOURCE Runtime.cpp PROPERTY COMPILE_DEFINITIONS GNN_VERSION="${PROJECT_VERSION}")
