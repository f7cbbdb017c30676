add_library(gnn-old-driver MODULE OldDriver.cpp)
set_target_properties(gnn-old-driver PROPERTIES
  CXX_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(gnn-fault-tests FakeMachine.cpp GpuFaultsTest.cpp PlanningFaultsTest.cpp)
target_link_libraries(gnn-fault-tests PRIVATE GNNCuda GTest::gmock GTest::gtest_main)
target_compile_options(gnn-fault-tests PRIVATE $<$<CONFIG:Release>:-O0>)
target_compile_definitions(gnn-fault-tests PRIVATE GNN_OLD_DRIVER="$<TARGET_FILE:gnn-old-driver>")
add_dependencies(gnn-fault-tests gnn-old-driver)
foreach(function cudaDeviceGetAttribute cudaFree cudaGetDevice cudaGetDeviceCount
    cudaGetDeviceProperties cudaGetDeviceProperties_v2 cudaGetDriverEntryPointByVersion
    cudaDriverGetVersion cudaFuncGetAttributes cudaGetLastError cudaLaunchKernelExC
    cudaLibraryGetKernel cudaLibraryLoadData cudaMalloc cudaSetDevice dlopen)
  target_link_options(gnn-fault-tests PRIVATE LINKER:--wrap=${function})
endforeach()
gnn_check(gnn-fault-tests --gtest_brief=1)
