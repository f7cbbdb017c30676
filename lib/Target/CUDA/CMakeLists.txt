gnn_compiler_library(GNNTargetCUDA
  CarriedValues.cpp Expression.cpp Memory.cpp Names.cpp PrepareForEmission.cpp Printer.cpp
  ReservedNames.cpp SourceWriter.cpp Spelling.cpp Subset.cpp Temporaries.cpp
  LINK GNNDeviceHeader GNNKernelDialect MLIRArithDialect MLIRMathDialect MLIRPass MLIRSCFDialect)
