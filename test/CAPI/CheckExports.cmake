# Fails unless LIBRARY exports the C API and nothing else.
execute_process(COMMAND ${NM} --dynamic --defined-only --format=just-symbols ${LIBRARY}
  OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
if(NOT symbols MATCHES "^(gnnc[A-Za-z]+\n)+$")
  message(FATAL_ERROR "${LIBRARY} exports:\n${symbols}")
endif()
