# JSON, and the configs of models. These tests compile no engine; they run chains on the shared backends.

set(io_tests files_test.cpp generation_config_test.cpp json_test.cpp model_sampler_test.cpp on_gpu_test.cpp
  router_config_test.cpp router_families_test.cpp router_tensors_test.cpp)
add_executable(llmkit-test-io router_checks.cpp sampler_checks.cpp under_nvcc_test.cu ${io_tests})
target_link_libraries(llmkit-test-io PRIVATE
  llmkit_test_plain_main llmkit_test_cpu_backend llmkit_test_gpu_backend llmkit_test_support llmkit_test_sanitizers
  nlohmann_json::nlohmann_json)
target_compile_definitions(llmkit-test-io PRIVATE "LLMKIT_ROUTERS_PAGE=\"${PROJECT_SOURCE_DIR}/docs/model_routers.md\"")
target_compile_options(llmkit-test-io PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:-O0>")

llmkit_add_tests(io llmkit-test-io ${io_tests})
add_test(NAME io.under_nvcc COMMAND llmkit-test-io --source-file=*/under_nvcc_test.cu)
set_tests_properties(io.under_nvcc PROPERTIES LABELS io)
set_tests_properties(io.on_gpu PROPERTIES SKIP_REGULAR_EXPRESSION "skipped: there is no GPU")

add_subdirectory(checkpoints)
add_subdirectory(real_model)
