add_executable(gnn-opt gnn-opt.cpp)
target_link_libraries(gnn-opt PRIVATE GNNCompiler MLIROptLib MLIRTransforms)
