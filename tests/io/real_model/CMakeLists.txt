# llmkit's half of check.py. That needs PyTorch and a download, so it is no ctest.

add_executable(llmkit-real-model main.cpp)
target_link_libraries(llmkit-real-model PRIVATE llmkit_test_options nlohmann_json::nlohmann_json)
target_compile_options(llmkit-real-model PRIVATE -O1)
