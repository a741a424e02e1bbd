add_executable(llmkit-bench-stops main.cpp)
target_link_libraries(llmkit-bench-stops PRIVATE llmkit::llmkit llmkit_warnings)
