# The tile library's headers are private, so this is built inside gnnc's own tree.
add_executable(edge-network-opt EdgeNetwork.cpp)
target_link_libraries(edge-network-opt PRIVATE GNNCompiler MLIROptLib)
