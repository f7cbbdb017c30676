find_package(GTest REQUIRED)
find_program(GNN_LIT NAMES lit lit.py REQUIRED
  HINTS ${LLVM_TOOLS_BINARY_DIR} ${LLVM_INSTALL_PREFIX}/build/utils/lit)

set(lit ${GNN_LIT} -sv ${CMAKE_CURRENT_SOURCE_DIR} --param bin=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}
  --param llvm_bin=${LLVM_TOOLS_BINARY_DIR})
add_custom_target(check-gnn-lit USES_TERMINAL VERBATIM
  COMMAND ${lit}
  COMMAND ${lit} --param device=gpu-if-present)
add_dependencies(check-gnn-lit gnn-emulate gnn-opt gnn-run gnn-translate)

add_custom_target(check-gnn)
add_dependencies(check-gnn check-gnn-lit)

# gnn_check(<executable> <arguments>...): check-gnn runs it.
function(gnn_check program)
  add_custom_target(check-${program} USES_TERMINAL COMMAND ${program} ${ARGN})
  add_dependencies(check-gnn check-${program})
endfunction()

file(GLOB_RECURSE unit_tests CONFIGURE_DEPENDS *Test.cpp)
list(FILTER unit_tests EXCLUDE REGEX "/test/Emulator/")
add_executable(gnn-unit-tests ${unit_tests})
target_link_libraries(gnn-unit-tests PRIVATE
  GNNCuda GNNDeviceHeader GNNExecution GNNGraph GNNIO GTest::gmock GTest::gtest_main)
target_compile_options(gnn-unit-tests PRIVATE $<$<CONFIG:Release>:-O0>)
gnn_check(gnn-unit-tests --gtest_brief=1)

add_subdirectory(CAPI)
add_subdirectory(Emulator)
