# usage: cmake -DEXPECTED=<regex> -P expect_error.cmake -- <command>...
# Passes if the command fails and its output matches. CTest's own properties can ask for one of these, but not both.

set(command "")
math(EXPR last "${CMAKE_ARGC} - 1")
foreach(index RANGE 5 ${last})
  list(APPEND command "${CMAKE_ARGV${index}}")
endforeach()

execute_process(COMMAND ${command} RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE output)
if(status EQUAL 0)
  message(FATAL_ERROR "It compiled, and should not have.\n${output}")
elseif(NOT output MATCHES "${EXPECTED}")
  message(FATAL_ERROR "It did not compile, but the message does not match '${EXPECTED}'.\n${output}")
endif()
