# llmkit's half of check.py. That needs PyTorch and a download, so it is no ctest.

add_executable(llmkit-real-heads main.cpp)
target_link_libraries(llmkit-real-heads PRIVATE llmkit_test_options nlohmann_json::nlohmann_json)
