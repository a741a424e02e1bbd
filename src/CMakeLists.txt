if(LLMKIT_BUILD_TESTS AND NOT LLMKIT_OPTIMIZE_TEST_KERNELS AND NOT LLMKIT_BUILD_COMPILED)
  llmkit_skip_kernel_optimization()
endif()

llmkit_add_compiled(llmkit_compiled
  PLACES ${LLMKIT_COMPILED_PLACES} OPERATIONS ${LLMKIT_COMPILED_OPERATIONS} TYPES ${LLMKIT_COMPILED_TYPES})
add_library(llmkit::compiled ALIAS llmkit_compiled)
set_target_properties(llmkit_compiled PROPERTIES EXPORT_NAME compiled)
