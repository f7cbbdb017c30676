add_executable(gnn-translate gnn-translate.cpp)
target_link_libraries(gnn-translate PRIVATE GNNCompiler)
