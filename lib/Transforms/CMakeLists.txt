gnn_compiler_library(GNNTransforms
  Annotate.cpp AssignWarpRoles.cpp Condense.cpp Decompose.cpp DecomposeAttention.cpp
  Derivatives.cpp Differentiate.cpp EdgeGradients.cpp FoldEpilogues.cpp FormulaBuilder.cpp Fuse.cpp
  FuseChains.cpp FuseConcats.cpp FuseProducers.cpp FuseSoftmax.cpp FuseSums.cpp Gradients.cpp
  GrowChains.cpp Lifetimes.cpp MoveToNodes.cpp OrderProducts.cpp PrepareGradients.cpp
  Recompute.cpp Tile.cpp TypedKernels.cpp TypedProducts.cpp Upgrade.cpp
  LINK GNNAnalysis GNNGraph GNNIO MLIRPass MLIRTransforms)
