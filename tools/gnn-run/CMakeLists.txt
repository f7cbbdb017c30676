add_executable(gnn-run gnn-run.cpp)
target_link_libraries(gnn-run PRIVATE GNNCuda GNNDriver)
