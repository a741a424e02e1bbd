add_library(llmkit_test_options INTERFACE)
target_include_directories(llmkit_test_options INTERFACE "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(llmkit_test_options INTERFACE llmkit::llmkit llmkit_warnings)

add_library(llmkit_test_memory STATIC backend/stored_matrix.cpp)
add_library(llmkit_test_cpu_backend STATIC backend/cpu_backend.cpp)
add_library(llmkit_test_gpu_backend STATIC backend/gpu_sample.cu backend/gpu_apply.cu)
target_link_libraries(llmkit_test_memory PUBLIC llmkit_test_options)
target_link_libraries(llmkit_test_cpu_backend PUBLIC llmkit_test_memory)
target_link_libraries(llmkit_test_gpu_backend PUBLIC llmkit_test_memory CUDA::cudart_static)

add_executable(llmkit-cases cases/main.cpp cases/translate.cpp)
target_link_libraries(llmkit-cases PRIVATE llmkit_test_cpu_backend llmkit_test_gpu_backend nlohmann_json::nlohmann_json)
