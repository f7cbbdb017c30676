gnn_compiler_library(GNNTransforms
  Annotate.cpp AssignWarpRoles.cpp Condense.cpp Decompose.cpp Formulas.cpp FuseMaps.cpp Tile.cpp
  LINK GNNAnalysis GNNGraph GNNIO MLIRPass)
