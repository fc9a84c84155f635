# Writes C++ source that defines each symbol of `library` that matches `pattern` as a weak function
# that returns `result`. The other arguments go to nm.
function(passl_write_placeholders output library pattern result)
  execute_process(COMMAND ${CMAKE_NM} --format=just-symbols ${ARGN} ${library}
    OUTPUT_VARIABLE symbols ERROR_QUIET COMMAND_ERROR_IS_FATAL ANY)
  string(REPLACE "\n" ";" symbols "${symbols}")
  list(FILTER symbols INCLUDE REGEX "${pattern}")
  list(REMOVE_DUPLICATES symbols)
  set(source "")
  foreach(symbol ${symbols})
    string(APPEND source "extern \"C\" [[gnu::weak]] long ${symbol}() { return ${result}; }\n")
  endforeach()
  file(CONFIGURE OUTPUT ${output} CONTENT "${source}")
endfunction()
