add_subdirectory(gnn-opt)
add_subdirectory(gnn-translate)
add_subdirectory(gnn-run)
