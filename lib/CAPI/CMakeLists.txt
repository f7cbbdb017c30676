gnn_compiler_library(GNNCompilerCAPI Compiler.cpp Primitives.cpp
  LINK GNNCompiler GNNInterpreter GNNRuntimeCAPI GNNTuning MLIRParser)
gnn_c_library(gnnc GNNCompilerCAPI)
