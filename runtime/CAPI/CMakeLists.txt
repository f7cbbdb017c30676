gnn_runtime_library(GNNRuntimeCAPI Convert.cpp EdgeCheck.cpp Errors.cpp GraphFile.cpp Runtime.cpp
  LINK GNNCuda GNNIO dlpack::dlpack)
set_property(SOURCE Runtime.cpp PROPERTY COMPILE_DEFINITIONS GNN_VERSION="${PROJECT_VERSION}")

# gnn_c_library(<name> <static library>): lib<name>.so, with the C functions of that library and of
# GNNRuntimeCAPI.
function(gnn_c_library name library)
  set(exports ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/Exports.map)
  add_library(${name} SHARED $<TARGET_OBJECTS:GNNRuntimeCAPI> $<TARGET_OBJECTS:${library}>)
  target_link_libraries(${name} PRIVATE GNNRuntimeCAPI ${library} INTERFACE dlpack::dlpack)
  target_include_directories(${name} INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_options(${name} PRIVATE LINKER:--version-script=${exports} LINKER:--no-undefined)
  set_target_properties(${name} PROPERTIES LINK_DEPENDS ${exports} LINKER_LANGUAGE CXX
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
endfunction()

gnn_runtime_library(GNNNoInterpreter NoInterpreter.cpp LINK GNNRuntimeCAPI)
gnn_c_library(gnnc-runtime GNNNoInterpreter)
