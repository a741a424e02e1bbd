# usage: cmake -DLIBRARY=<include> -DCOMPILER=<command, as a list> -P one_error.cmake
# Passes if each header that the manual names gives one short error under C++17, in a program that goes on to use it.

file(GLOB headers RELATIVE "${LIBRARY}" "${LIBRARY}/llmkit/*.hpp")
list(APPEND headers llmkit/decode/overlap_length.hpp llmkit/decode/stop_matcher.hpp llmkit/io/data_type.hpp)

foreach(header IN LISTS headers)
  execute_process(COMMAND ${COMPILER} "-I${LIBRARY}" "-DHEADER=<${header}>" "${CMAKE_CURRENT_LIST_DIR}/one_error.cpp"
    RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE output)
  string(REGEX MATCHALL "error:" errors "${output}")
  list(LENGTH errors count)
  if(status EQUAL 0 OR NOT count EQUAL 1 OR NOT output MATCHES "error: [^\n]*llmkit needs C\\+\\+20")
    message(SEND_ERROR "${header} gave ${count} errors, and should give one that asks for C++20.\n${output}")
  endif()
endforeach()
