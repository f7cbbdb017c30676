gnn_compiler_library(GNNCompilerCAPI Compiler.cpp
  LINK GNNCompiler GNNInterpreter GNNRuntimeCAPI MLIRParser)
gnn_c_library(gnnc GNNCompilerCAPI)
