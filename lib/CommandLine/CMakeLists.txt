gnn_compiler_library(GNNCommandLine Console.cpp FileFlags.cpp GraphFlags.cpp
  LINK GNNIO LLVMSupport)
target_link_libraries(GNNCommandLine PRIVATE Boost::headers)
