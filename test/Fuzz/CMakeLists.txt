# The runtime and the file readers again, under ASan and UBSan, for their tests and for the fuzzer.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  return()
endif()

add_library(GNNSanitizers INTERFACE)
target_compile_options(GNNSanitizers INTERFACE
  -O1 -gline-tables-only -UNDEBUG -fsanitize=address,undefined -fno-sanitize-recover=all
  # The tests' own objects aren't instrumented, and this check costs the most to compile.
  -fno-sanitize=vptr)
target_compile_definitions(GNNSanitizers INTERFACE _GLIBCXX_ASSERTIONS)
target_link_options(GNNSanitizers INTERFACE -fsanitize=address,undefined)
# These supply the include paths, and whatever has no instrumented copy.
target_link_libraries(GNNSanitizers INTERFACE GNNCuda GNNDeviceHeader GNNIO GNNMeters)

# gnn_sanitized_library(<name> <runtime libraries>...): their sources, instrumented. Planners are
# compiled as C++, for the host alone, except those that use CUB.
function(gnn_sanitized_library name)
  add_library(${name} OBJECT)
  target_link_libraries(${name} PUBLIC GNNSanitizers)
  target_precompile_headers(${name} PRIVATE
    <algorithm> <filesystem> <functional> <map> <memory> <mutex> <numeric> <sstream> <variant>)
  foreach(library IN LISTS ARGN)
    get_target_property(folder ${library} SOURCE_DIR)
    get_target_property(sources ${library} SOURCES)
    foreach(source IN LISTS sources)
      cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${folder})
      file(STRINGS ${source} uses_cub REGEX "#include <cub/")
      if(NOT uses_cub)
        set_source_files_properties(${source} PROPERTIES LANGUAGE CXX)
        target_sources(${name} PRIVATE ${source})
      endif()
    endforeach()
  endforeach()
  # Linters have seen these files already.
  set_property(TARGET ${name} PROPERTY EXPORT_COMPILE_COMMANDS OFF)
endfunction()

set_property(DIRECTORY PROPERTY EXCLUDE_FROM_ALL TRUE)
gnn_sanitized_library(GNNSanitizedParsers GNNExecution GNNIO GNNSupport)
target_compile_options(GNNSanitizedParsers PRIVATE -fsanitize=fuzzer-no-link)
gnn_sanitized_library(GNNSanitizedRest GNNCuda GNNGraph GNNMeters)
list(TRANSFORM CUDAToolkit_INCLUDE_DIRS APPEND /cccl OUTPUT_VARIABLE cccl)
target_include_directories(GNNSanitizedRest SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS} ${cccl})

# The readers of reports and of the tuning store need LLVM's Support, as it is, and none of MLIR.
# As one unit, they compile the JSON library once.
set(record_readers Audit/ReportFile.cpp Audit/Verifier.cpp Driver/Reports/RecordedOptions.cpp
  Tuning/Store.cpp)
list(TRANSFORM record_readers PREPEND ${PROJECT_SOURCE_DIR}/lib/)
add_library(GNNSanitizedRecords OBJECT ${record_readers})
target_link_libraries(GNNSanitizedRecords PUBLIC
  GNNSanitizers GNNMLIRHeaders LLVM nlohmann_json::nlohmann_json)
target_compile_options(GNNSanitizedRecords PRIVATE -fsanitize=fuzzer-no-link)
set_target_properties(GNNSanitizedRecords PROPERTIES UNITY_BUILD ON EXPORT_COMPILE_COMMANDS OFF)

add_library(GNNFuzzTargets OBJECT RecordTargets.cpp Targets.cpp)
target_link_libraries(GNNFuzzTargets PUBLIC GNNSanitizedRecords)

add_executable(gnn-fuzz gnn-fuzz.cpp)
target_link_libraries(gnn-fuzz PRIVATE GNNFuzzTargets GNNSanitizedParsers GNNSanitizedRecords)
target_link_options(gnn-fuzz PRIVATE -fsanitize=fuzzer)

# The unit tests' objects come last, so that inline functions are linked from instrumented code.
add_executable(gnn-sanitized-tests SeedsTest.cpp)
target_link_libraries(gnn-sanitized-tests PRIVATE
  GNNFuzzTargets GNNSanitizedParsers GNNSanitizedRecords GNNSanitizedRest
  $<TARGET_OBJECTS:gnn-unit-tests> $<TARGET_PROPERTY:gnn-unit-tests,LINK_LIBRARIES>)
target_compile_options(gnn-sanitized-tests PRIVATE -O0)
target_compile_definitions(gnn-sanitized-tests PRIVATE
  GNN_SEEDS="${CMAKE_CURRENT_SOURCE_DIR}/Inputs")
add_dependencies(gnn-sanitized-tests gnn-unit-tests)

# These planners have no GPU code, so any GPU is hidden.
add_custom_target(check-gnn-sanitized USES_TERMINAL VERBATIM
  COMMAND ${CMAKE_COMMAND} -E env CUDA_VISIBLE_DEVICES=-1
    $<TARGET_FILE:gnn-sanitized-tests> --gtest_brief=1)
add_dependencies(check-gnn-sanitized gnn-fuzz gnn-sanitized-tests)
add_dependencies(check-gnn check-gnn-sanitized)
