add_subdirectory(GNN)
add_subdirectory(Kernel)
add_subdirectory(Host)
