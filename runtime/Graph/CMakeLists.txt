gnn_runtime_library(GNNGraph
  Adjacency.cu BlockOrder.cu GatherPlan.cu Graph.cpp HostThreads.cpp LockstepPlan.cu Parallel.cu
  Plan.cpp Profile.cu TileColumns.cu TilePlan.cu TileTasks.cu WindowKeys.cu
  Derived.cpp GraphPath.cpp Types.cu
  EdgeCheck.cu PairSort.cu PlanFormats.cpp QuickEdges.cu QuickPlan.cu
  BoostOrders.cpp Clustering.cu Communities.cu Links.cu
  LINK $<BUILD_INTERFACE:Boost::headers> GNNSupport)
