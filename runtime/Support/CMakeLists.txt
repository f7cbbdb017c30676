gnn_runtime_library(GNNSupport
  Completion.cpp CudaErrors.cpp Memory.cpp Progress.cpp Sha256.cpp Tensor.cpp
  LINK CUDA::cudart_static)
target_link_libraries(GNNSupport PRIVATE ${GNN_LIBMD})
target_include_directories(GNNSupport SYSTEM PRIVATE ${GNN_LIBMD_HEADERS})
