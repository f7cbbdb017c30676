gnn_dialect_tablegen(Host gnn_host)
gnn_compiler_library(GNNHostDialect HostOps.cpp LINK GNNKernelDialect)
