gnn_compiler_library(GNNSoak Reference.cpp RunCases.cpp LINK GNNDriver)

add_executable(gnn-emulate-cases gnn-emulate-cases.cpp)
target_link_libraries(gnn-emulate-cases PRIVATE GNNEmulator GNNSoak)

add_executable(gnn-run-cases gnn-run-cases.cpp)
target_link_libraries(gnn-run-cases PRIVATE GNNCuda GNNSoak)
