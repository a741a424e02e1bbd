# The text form of chains. These tests compile no engine.

set(text_tests bindings_test.cpp errors_test.cpp foreign_names_test.cpp fuzz_test.cpp lists_test.cpp parse_test.cpp
  print_test.cpp round_trip_test.cpp)
add_executable(llmkit-test-text chains.cpp under_nvcc_test.cu ${text_tests})
target_link_libraries(llmkit-test-text PRIVATE llmkit_test_plain_main llmkit_test_sanitizers)
target_compile_definitions(llmkit-test-text PRIVATE
  "LLMKIT_MIGRATING_PAGE=\"${PROJECT_SOURCE_DIR}/docs/migrating.md\"")
target_compile_options(llmkit-test-text PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:-O0>")

foreach(source IN LISTS text_tests ITEMS under_nvcc_test.cu)
  string(REGEX REPLACE "_test\\..*" "" name "text.${source}")
  add_test(NAME ${name} COMMAND llmkit-test-text "--source-file=*/${source}")
  set_tests_properties(${name} PROPERTIES LABELS text TIMEOUT 600)
endforeach()
