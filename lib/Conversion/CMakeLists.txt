gnn_compiler_library(GNNConversion
  Lower.cpp
  Chains/Chain.cpp Chains/ColumnSums.cpp Chains/Loads.cpp Chains/Outers.cpp Chains/Producers.cpp
  Chains/Segments.cpp Chains/Storage.cpp Chains/Values.cpp Chains/Walk.cpp Chains/Weights.cpp
  Edges/Aggregate.cpp Edges/EdgeLoop.cpp Edges/EdgeRound.cpp Edges/Gather.cpp Edges/Lanes.cpp
  Edges/Lockstep.cpp Edges/Order.cpp
  Host/ProgramBuilder.cpp
  Output/Epilogue.cpp Output/FusedOps.cpp Output/Join.cpp Output/Redo.cpp Output/RowProduct.cpp
  Rows/Chunks.cpp Rows/Maps.cpp Rows/Moves.cpp Rows/Outer.cpp Rows/Product.cpp Rows/RowMaps.cpp
  Rows/RowSums.cpp Rows/Tables.cpp
  Tile/Evaluation.cpp Tile/Expr.cpp Tile/KernelBuilder.cpp Tile/Mma.cpp Tile/OuterSums.cpp
  Tile/RegisterTile.cpp Tile/Run.cpp Tile/SharedTile.cpp Tile/Sums.cpp
  Types/Blocks.cpp Types/Outer.cpp Types/Tiles.cpp
  Windows/Attention.cpp Windows/Consumer.cpp Windows/Factors.cpp Windows/MessageSums.cpp
  Windows/Producer.cpp Windows/RunningSoftmax.cpp Windows/ScoreKernel.cpp Windows/Scores.cpp
  Windows/SparseProduct.cpp Windows/WindowKernel.cpp
  LINK GNNAnalysis GNNHostDialect MLIRPass MLIRSCFDialect)
