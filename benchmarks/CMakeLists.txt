# The cases are spread over files of a few kernels each, which compile side by side. The slowest come first.
add_executable(llmkit-bench
  cases/row_chains.cu cases/dynamic.cu cases/all_on.cu cases/penalties_and_masks.cu cases/top_k.cu
  cases/without_top_k.cu cases/score_tokens.cu cases/drafts.cu cases/perplexity.cu inputs.cu main.cu)
target_include_directories(llmkit-bench PRIVATE "${PROJECT_SOURCE_DIR}/examples/demo")
target_compile_definitions(llmkit-bench PRIVATE
  "LLMKIT_REAL_LOGITS=\"${PROJECT_SOURCE_DIR}/examples/demo/data/gpt2_logits.npy\"")
target_link_libraries(llmkit-bench PRIVATE llmkit::llmkit llmkit_warnings)

add_subdirectory(cpu)
add_subdirectory(routing)
add_subdirectory(sparse)
add_subdirectory(stops)
