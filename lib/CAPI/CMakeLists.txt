# gnn_c_library(<name> <static libraries>...): lib<name>.so, with those libraries' C functions.
function(gnn_c_library name)
  set(exports ${CMAKE_CURRENT_SOURCE_DIR}/Exports.map)
  list(TRANSFORM ARGN REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
  add_library(${name} SHARED ${objects})
  target_link_libraries(${name} PRIVATE ${ARGN} INTERFACE dlpack::dlpack)
  target_include_directories(${name} INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_options(${name} PRIVATE LINKER:--version-script=${exports} LINKER:--no-undefined)
  set_target_properties(${name} PROPERTIES LINK_DEPENDS ${exports} LINKER_LANGUAGE CXX
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
endfunction()

gnn_runtime_library(GNNFilesCAPI GraphFile.cpp TensorFile.cpp LINK GNNIO GNNRuntimeCAPI)
gnn_runtime_library(GNNNoInterpreter NoInterpreter.cpp LINK GNNRuntimeCAPI)
gnn_compiler_library(GNNCompilerCAPI Compiler.cpp Primitives.cpp
  LINK GNNCompiler GNNInterpreter GNNRuntimeCAPI GNNTuning MLIRParser)

gnn_c_library(gnnc GNNRuntimeCAPI GNNFilesCAPI GNNCompilerCAPI)
gnn_c_library(gnnc-runtime GNNRuntimeCAPI GNNFilesCAPI GNNNoInterpreter)
