# The package loads the library from its own folder.
set(packaged_library ${CMAKE_CURRENT_SOURCE_DIR}/gnnc/libgnnc.so)
# Renamed into place, as overwriting it would crash a Python that has it loaded.
add_custom_command(OUTPUT ${packaged_library} DEPENDS gnnc VERBATIM
  COMMAND ${CMAKE_STRIP} $<TARGET_FILE:gnnc> -o ${packaged_library}.new
  COMMAND ${CMAKE_COMMAND} -E rename ${packaged_library}.new ${packaged_library})
add_custom_target(gnnc-python ALL DEPENDS ${packaged_library})
