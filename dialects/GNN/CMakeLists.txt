gnn_dialect_tablegen(GNN gnn)
