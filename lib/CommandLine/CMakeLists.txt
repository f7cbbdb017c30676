gnn_compiler_library(GNNCommandLine Console.cpp FileFlags.cpp GraphFlags.cpp
  LINK GNNIO LLVMSupport)
