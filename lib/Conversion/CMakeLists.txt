gnn_compiler_library(GNNConversion
  Dense.cpp EdgeLoop.cpp Elementwise.cpp Epilogue.cpp Expr.cpp FloatOuter.cpp
  FloatProduct.cpp FusedOps.cpp Gather.cpp
  GatherAggregate.cpp GatherEdgeMap.cpp Join.cpp KernelBuilder.cpp LaneFormula.cpp Lanes.cpp
  LongRows.cpp Lower.cpp Maps.cpp ProgramBuilder.cpp Random.cpp Recompute.cpp RowProduct.cpp Rows.cpp RowSums.cpp
  Softmax.cpp Sums.cpp
  TileAttention.cpp TileConsumer.cpp TileEdgeMap.cpp TileEpilogue.cpp TileFactors.cpp
  TileFormula.cpp TileKernel.cpp TileMultiply.cpp TileProducer.cpp TileScores.cpp TileSoftmax.cpp
  TileWeights.cpp Tiles.cpp
  LINK GNNAnalysis GNNHostDialect MLIRPass MLIRSCFDialect)
