# The manual's snippets and links. Only the compilers' front ends run, which takes seconds where kernels take minutes.

set(cxx ${check_syntax} -w)
list(APPEND nvcc -w "-I${library}" -fdevice-syntax-only "-Xcompiler=-idirafter,${NLOHMANN_JSON_INCLUDE_DIR}")

set(here "${CMAKE_CURRENT_SOURCE_DIR}")
add_test(NAME docs.snippets
  COMMAND ${python} "${here}/snippets.py" "${PROJECT_SOURCE_DIR}" "--cxx=${cxx}" "--nvcc=${nvcc}")
add_test(NAME docs.links COMMAND ${python} "${here}/links.py" "${PROJECT_SOURCE_DIR}")
set_tests_properties(docs.snippets docs.links PROPERTIES LABELS docs SKIP_RETURN_CODE 77)
