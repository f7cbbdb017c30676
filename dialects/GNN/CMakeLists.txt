gnn_dialect_tablegen(GNN gnn)
gnn_tablegen(Interfaces.td GNNInterfaces.h.inc -gen-op-interface-decls)
gnn_tablegen(Interfaces.td GNNInterfaces.cpp.inc -gen-op-interface-defs)
gnn_compiler_library(GNNDialect
  Concat.cpp Formula.cpp FormulaSyntax.cpp Fusion.cpp GNNAttrs.cpp GNNDialect.cpp GraphOps.cpp
  LayerOps.cpp GpuSizes.cpp ProductRoles.cpp RowOps.cpp TileForms.cpp TypedOps.cpp
  LINK MLIRArithDialect MLIRFunctionInterfaces MLIRIR MLIRMathDialect)
