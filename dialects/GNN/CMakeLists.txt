gnn_dialect_tablegen(GNN gnn)
gnn_compiler_library(GNNDialect
  FormulaSyntax.cpp GNNAttrs.cpp GNNDialect.cpp LayerOps.cpp PrimitiveOps.cpp ScheduleOps.cpp
  LINK MLIRArithDialect MLIRFunctionInterfaces MLIRIR MLIRMathDialect)
