add_subdirectory(gnn)
