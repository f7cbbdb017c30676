# For scripts/fit_costs.py. It isn't installed.
add_executable(gnn-estimate gnn-estimate.cpp)
target_link_libraries(gnn-estimate PRIVATE GNNCommandLine GNNMLIRHeaders GNNTuning)
add_dependencies(gnn-estimate GNNGenerated)
