add_executable(llmkit-bench sample.cu)
target_include_directories(llmkit-bench PRIVATE "${PROJECT_SOURCE_DIR}/examples/demo")
target_compile_definitions(llmkit-bench PRIVATE
  "LLMKIT_REAL_LOGITS=\"${PROJECT_SOURCE_DIR}/examples/demo/data/gpt2_logits.npy\"")
target_link_libraries(llmkit-bench PRIVATE llmkit::llmkit llmkit_warnings)

add_subdirectory(cpu)
