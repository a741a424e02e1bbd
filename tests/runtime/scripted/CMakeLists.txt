# What `gpu` does when the CUDA runtime fails it. The linker puts a scripted runtime in the place of the real one.

add_executable(llmkit-test-runtime failures_test.cpp scripted_runtime.cpp)
target_link_libraries(llmkit-test-runtime PRIVATE llmkit_test_plain_main llmkit_test_gpu_backend llmkit_test_support)
target_compile_options(llmkit-test-runtime PRIVATE -O0)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS scripted_runtime.cpp)
file(READ scripted_runtime.cpp source)
string(REGEX MATCHALL "__wrap_[A-Za-z]+" functions "${source}")
list(TRANSFORM functions REPLACE "^__wrap_" "LINKER:--wrap=")
target_link_options(llmkit-test-runtime PRIVATE ${functions})

llmkit_add_tests(runtime llmkit-test-runtime failures_test.cpp)
