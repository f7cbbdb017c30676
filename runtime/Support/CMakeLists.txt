gnn_runtime_library(GNNSupport Memory.cpp Tensor.cpp LINK CUDA::cudart_static)
