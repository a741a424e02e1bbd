# Checkpoints and data types. These tests write their own files, and compile no engine.

set(checkpoint_tests bad_checkpoints_test.cpp data_types_test.cpp shards_test.cpp tensors_test.cpp)
add_executable(llmkit-test-checkpoints ${checkpoint_tests})
target_link_libraries(llmkit-test-checkpoints PRIVATE llmkit_test_plain_main nlohmann_json::nlohmann_json)
target_compile_options(llmkit-test-checkpoints PRIVATE -O0)

llmkit_add_tests(io llmkit-test-checkpoints ${checkpoint_tests})
