# Checkpoints and data types. These tests write their own files, and compile no engine.

set(checkpoint_tests bad_checkpoints_test.cpp data_types_test.cpp shards_test.cpp tensors_test.cpp)
add_executable(llmkit-test-checkpoints
  ${checkpoint_tests} checkpoint_under_nvcc_test.cu)
target_link_libraries(llmkit-test-checkpoints PRIVATE llmkit_test_plain_main nlohmann_json::nlohmann_json)
target_compile_options(llmkit-test-checkpoints PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:-O0>")

llmkit_add_tests(io llmkit-test-checkpoints ${checkpoint_tests})
add_test(NAME io.checkpoint_under_nvcc COMMAND llmkit-test-checkpoints --source-file=*/checkpoint_under_nvcc_test.cu)
set_tests_properties(io.checkpoint_under_nvcc PROPERTIES LABELS io)
