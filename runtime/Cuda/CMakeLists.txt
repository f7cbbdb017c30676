find_library(GNN_LIBMD libmd.a REQUIRED)
gnn_runtime_library(GNNCuda CublasLt.cpp Gpu.cpp KernelCache.cpp Nvrtc.cpp Replay.cpp
  SharedLibrary.cpp LINK GNNExecution)
target_link_libraries(GNNCuda PRIVATE ${GNN_LIBMD} ${CMAKE_DL_LIBS})
set_property(SOURCE SharedLibrary.cpp PROPERTY COMPILE_DEFINITIONS
  GNN_CUDA_LIBRARY_DIR="${CUDAToolkit_LIBRARY_DIR}")
