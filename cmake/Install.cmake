include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/gnnc)
set(tools gnn-graph gnn-opt gnn-run gnn-translate)

if(GNN_STATIC_LIBSTDCXX)
  set_property(TARGET gnnc gnnc-runtime ${tools} APPEND PROPERTY
    LINK_OPTIONS -static-libstdc++ -static-libgcc)
endif()

# The C API and the tools.
set_property(TARGET gnnc-runtime PROPERTY EXPORT_NAME runtime)
install(TARGETS gnnc gnnc-runtime ${tools} EXPORT gnncTargets COMPONENT core)
install(DIRECTORY include/gnn-c TYPE INCLUDE COMPONENT core)
install(FILES LICENSE THIRD_PARTY_NOTICES TYPE DOC COMPONENT core)
install(EXPORT gnncTargets NAMESPACE gnnc:: DESTINATION ${package_dir} COMPONENT core)

configure_package_config_file(cmake/gnncConfig.cmake.in gnncConfig.cmake
  INSTALL_DESTINATION ${package_dir})
write_basic_package_version_file(gnncConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/gnncConfig.cmake ${PROJECT_BINARY_DIR}/gnncConfigVersion.cmake
  DESTINATION ${package_dir} COMPONENT core)

# The dialects and passes. Their headers get a folder of their own, as "dialects/" and "runtime/"
# are too plain for a shared one.
set(headers ${CMAKE_INSTALL_INCLUDEDIR}/gnnc)
install(DIRECTORY include/gnn dialects ${PROJECT_BINARY_DIR}/include/gnn ${PROJECT_BINARY_DIR}/dialects
  DESTINATION ${headers} COMPONENT mlir
  FILES_MATCHING REGEX "/gnn/[^/]*\\.h$" PATTERN *Ops.h PATTERN Formula.h PATTERN *.h.inc
  PATTERN *.td PATTERN CMakeFiles EXCLUDE)
# What include/gnn's declarations use. The runtime's other headers are private.
foreach(header Execution/Executable Execution/Signature Graph/Graph Graph/GraphPath
    Graph/HostThreads Graph/Parallel Graph/Plan Graph/Profile Graph/Types Support/Error
    Support/Memory Support/Tensor)
  cmake_path(GET header PARENT_PATH folder)
  install(FILES runtime/${header}.h DESTINATION ${headers}/runtime/${folder} COMPONENT mlir)
endforeach()

add_library(GNNPublic INTERFACE)
set_property(TARGET GNNPublic PROPERTY EXPORT_NAME mlir)
target_link_libraries(GNNPublic INTERFACE GNNCompiler)
target_include_directories(GNNPublic INTERFACE $<INSTALL_INTERFACE:${headers}>)
target_compile_features(GNNPublic INTERFACE cxx_std_20)

# Appends `library`, and each of our libraries that it links, to `archives`.
function(gnn_collect_archives library)
  list(APPEND archives ${library})
  get_property(dependencies TARGET ${library} PROPERTY INTERFACE_LINK_LIBRARIES)
  foreach(dependency IN LISTS dependencies)
    if(dependency MATCHES "^GNN" AND NOT dependency IN_LIST archives)
      gnn_collect_archives(${dependency})
    endif()
  endforeach()
  return(PROPAGATE archives)
endfunction()
gnn_collect_archives(GNNPublic)
install(TARGETS ${archives} EXPORT gnncMLIRTargets
  ARCHIVE DESTINATION ${CMAKE_INSTALL_LIBDIR}/gnnc COMPONENT mlir)
install(EXPORT gnncMLIRTargets NAMESPACE gnnc:: DESTINATION ${package_dir} COMPONENT mlir)

# What python/wheel packs.
install(TARGETS gnnc ${tools} DESTINATION . COMPONENT wheel EXCLUDE_FROM_ALL)
