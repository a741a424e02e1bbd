# Stop strings. These tests compile no engine.

set(stop_tests answers_test.cpp long_stops_test.cpp random_streams_test.cpp)
add_executable(llmkit-test-stops ${stop_tests})
target_link_libraries(llmkit-test-stops PRIVATE llmkit_test_plain_main llmkit_test_sanitizers)
target_compile_options(llmkit-test-stops PRIVATE -O0)
llmkit_add_tests(stops llmkit-test-stops ${stop_tests})
