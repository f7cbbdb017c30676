# The loops are kept apart from MLIR, so that they are optimized in every kind of build.
gnn_runtime_library(GNNInterpreterArithmetic Adjacency.cpp Formula.cpp GraphOps.cpp RowOps.cpp
  TypedOps.cpp
  LINK GNNGraph GNNSupport)
target_compile_options(GNNInterpreterArithmetic PRIVATE $<$<NOT:$<CONFIG:Release>>:-O2>)

gnn_compiler_library(GNNInterpreter CompileFormula.cpp Execute.cpp Interpreter.cpp
  LINK GNNDialect GNNInterpreterArithmetic GNNTransforms MLIRFuncDialect)
