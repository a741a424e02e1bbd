add_executable(llmkit-bench-sparse any_chain.cu counting.cu tools.cu main.cu)
target_include_directories(llmkit-bench-sparse PRIVATE ..)
target_link_libraries(llmkit-bench-sparse PRIVATE llmkit::llmkit llmkit_warnings)
