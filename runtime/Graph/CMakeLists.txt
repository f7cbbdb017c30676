gnn_runtime_library(GNNGraph
  Adjacency.cu GatherPlan.cu Graph.cpp Parallel.cu Plan.cpp Profile.cu TilePlan.cu TileTasks.cu
  WindowKeys.cu
  LINK GNNSupport)
