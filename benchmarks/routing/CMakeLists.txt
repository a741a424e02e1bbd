add_executable(llmkit-bench-routing dynamic.cu presets.cu layer.cu main.cu)
target_include_directories(llmkit-bench-routing PRIVATE ..)
target_link_libraries(llmkit-bench-routing PRIVATE llmkit::llmkit llmkit_warnings)
