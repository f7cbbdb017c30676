gnn_compiler_library(GNNConversion
  EdgeLoop.cpp Elementwise.cpp Epilogue.cpp Expr.cpp Gather.cpp KernelBuilder.cpp Lower.cpp
  ProgramBuilder.cpp Recompute.cpp Rows.cpp TileConsumer.cpp TileEpilogue.cpp TileKernel.cpp
  TileMultiply.cpp TileProducer.cpp TileWeights.cpp
  LINK GNNAnalysis GNNHostDialect MLIRPass MLIRSCFDialect)
