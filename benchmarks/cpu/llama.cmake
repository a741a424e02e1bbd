# Lets the suite `cpu` compare with llama.cpp, where that is installed.

# Not find_package(llama): that also demands the development files of every backend that llama.cpp was built with.
find_path(LLAMA_INCLUDE_DIR llama.h DOC "The folder that holds llama.cpp's llama.h")
find_library(LLAMA_LIBRARY llama DOC "llama.cpp's shared library")

if(LLAMA_INCLUDE_DIR AND LLAMA_LIBRARY)
  message(STATUS "llmkit: the suite cpu compares with ${LLAMA_LIBRARY}")
  target_compile_definitions(llmkit_bench_cpu PRIVATE LLMKIT_HAVE_LLAMA_CPP)
  target_include_directories(llmkit_bench_cpu SYSTEM PRIVATE "${LLAMA_INCLUDE_DIR}")
  target_link_libraries(llmkit_bench_cpu INTERFACE "${LLAMA_LIBRARY}")
  # A prebuilt llama.cpp may need a newer C++ runtime than the compiler's. It brings that along, for run time.
  target_link_options(llmkit_bench_cpu INTERFACE LINKER:--allow-shlib-undefined)
else()
  message(STATUS "llmkit: llama.cpp is not on CMAKE_PREFIX_PATH, so the suite cpu will time llmkit alone")
endif()
