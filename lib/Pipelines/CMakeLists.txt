gnn_compiler_library(GNNCompiler
  Diagnostics.cpp Pipelines.cpp TextLimits.cpp ToolFiles.cpp Translations.cpp
  LINK GNNConversion GNNTargetExecutable GNNTransforms MLIRTranslateLib)
