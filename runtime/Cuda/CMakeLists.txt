gnn_runtime_library(GNNCuda CaptureWatch.cpp Cubin.cpp CublasLt.cpp Gpu.cpp KernelCache.cpp
  Machine.cpp Nvrtc.cpp PrivateFolder.cpp SharedLibrary.cpp Units.cpp LINK GNNExecution)
target_link_libraries(GNNCuda PRIVATE ${CMAKE_DL_LIBS}
  $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
