gnn_compiler_library(GNNTargetExecutable Serializer.cpp
  LINK GNNAnalysis GNNExecution GNNHostDialect GNNTargetCUDA)
