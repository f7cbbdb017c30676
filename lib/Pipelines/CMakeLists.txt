gnn_compiler_library(GNNCompiler Pipelines.cpp Translations.cpp
  LINK GNNConversion GNNTargetExecutable GNNTransforms MLIRTranslateLib)
