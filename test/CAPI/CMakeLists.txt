foreach(part runtime compiler threads graph-file tensor-file limits edges types)
  add_executable(gnn-c-${part}-test ${part}.c)
  set_target_properties(gnn-c-${part}-test PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
  gnn_check(gnn-c-${part}-test)
endforeach()
target_link_libraries(gnn-c-runtime-test PRIVATE gnnc-runtime)
target_link_libraries(gnn-c-edges-test PRIVATE gnnc-runtime)
foreach(part graph-file tensor-file)
  target_link_libraries(gnn-c-${part}-test PRIVATE gnnc-runtime)
  target_compile_definitions(gnn-c-${part}-test PRIVATE _XOPEN_SOURCE=700)
endforeach()
target_link_libraries(gnn-c-compiler-test PRIVATE gnnc)
target_link_libraries(gnn-c-limits-test PRIVATE gnnc)
target_link_libraries(gnn-c-types-test PRIVATE gnnc)
find_package(Threads REQUIRED)
target_link_libraries(gnn-c-threads-test PRIVATE gnnc Threads::Threads)

foreach(library gnnc gnnc-runtime)
  add_custom_target(check-${library}-exports VERBATIM
    COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DLIBRARY=$<TARGET_FILE:${library}>
      -P ${CMAKE_CURRENT_SOURCE_DIR}/CheckExports.cmake
    DEPENDS ${library})
  add_dependencies(check-gnn check-${library}-exports)
endforeach()
