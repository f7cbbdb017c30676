find_package(GTest REQUIRED)
find_program(GNN_LIT NAMES lit lit.py REQUIRED
  HINTS ${LLVM_TOOLS_BINARY_DIR} ${LLVM_INSTALL_PREFIX}/build/utils/lit)
find_path(GNN_LLVM_TEST_TOOLS FileCheck REQUIRED NO_DEFAULT_PATH
  PATHS ${LLVM_TOOLS_BINARY_DIR} ${LLVM_INSTALL_PREFIX}/libexec/llvm)

set(lit ${GNN_LIT} -sv ${CMAKE_CURRENT_SOURCE_DIR} --param bin=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}
  --param llvm_bin=${GNN_LLVM_TEST_TOOLS} --param nvcc=${CMAKE_CUDA_COMPILER})
# What an earlier run left behind could hide a test that fails on a fresh checkout.
add_custom_target(check-gnn-lit USES_TERMINAL VERBATIM
  COMMAND ${CMAKE_COMMAND} -E rm -rf gnnc gnnc-gpu
  COMMAND ${lit}
  COMMAND ${lit} --param device=gpu-if-present)
add_dependencies(check-gnn-lit
  edge-network-opt gnn-emulate gnn-emulate-cases gnn-estimate gnn-graph gnn-opt gnn-run
  gnn-run-cases gnn-translate gnnc gnnc-runtime)

add_custom_target(check-gnn)
add_dependencies(check-gnn check-gnn-lit)

set(write_reference ${PROJECT_SOURCE_DIR}/scripts/reference ${LLVM_INSTALL_PREFIX})
set(reference ${PROJECT_SOURCE_DIR}/docs/reference)
add_custom_target(update-reference VERBATIM COMMAND ${write_reference} ${reference})
add_custom_target(check-reference VERBATIM
  COMMAND ${write_reference} reference
  COMMAND sh -c "diff -u --to-file=\"$0\" reference/*.md" ${reference}
  COMMENT "Checking that docs/reference is current; the update-reference target rewrites it")
add_dependencies(check-gnn check-reference)

# gnn_check(<executable> <arguments>...): check-gnn runs it.
function(gnn_check program)
  add_custom_target(check-${program} USES_TERMINAL COMMAND ${program} ${ARGN})
  add_dependencies(check-gnn check-${program})
endfunction()

file(GLOB_RECURSE unit_tests CONFIGURE_DEPENDS *Test.cpp)
list(FILTER unit_tests EXCLUDE REGEX "/test/(Emulator|Faults|Fuzz|Tuning)/")
add_executable(gnn-unit-tests ${unit_tests})
target_link_libraries(gnn-unit-tests PRIVATE
  GNNCuda GNNDeviceHeader GNNExecution GNNGraph GNNIO GNNMeters GTest::gmock GTest::gtest_main)
target_compile_options(gnn-unit-tests PRIVATE $<$<CONFIG:Release>:-O0>)
gnn_check(gnn-unit-tests --gtest_brief=1)

add_subdirectory(../examples/tile_kernel tile_kernel)
add_subdirectory(CAPI)
add_subdirectory(Emulator)
add_subdirectory(Faults)
add_subdirectory(Fuzz)
add_subdirectory(Soak)
add_subdirectory(Tuning)
