# A split vocabulary: ranks as threads on each place, and as processes that share one GPU through NCCL.

function(llmkit_add_distributed_test name labels)
  add_test(NAME distributed.${name} COMMAND ${ARGN})
  set_tests_properties(distributed.${name} PROPERTIES LABELS "distributed;${labels}" SKIP_RETURN_CODE 77 TIMEOUT 100)
endfunction()

find_package(Threads REQUIRED)

add_library(llmkit_split_cases STATIC split_case.cpp)
target_link_libraries(llmkit_split_cases PUBLIC llmkit_test_runner CUDA::cudart_static Threads::Threads)
target_compile_options(llmkit_split_cases PUBLIC "$<$<COMPILE_LANGUAGE:CXX>:-O0>") # optimising takes longer than running

add_executable(llmkit-test-sharded-cpu cpu_test.cpp)
target_link_libraries(llmkit-test-sharded-cpu PRIVATE llmkit_split_cases llmkit_test_plain_main llmkit_test_sanitizers)
llmkit_add_distributed_test(cpu cpu llmkit-test-sharded-cpu)

add_executable(llmkit-test-sharded-fibers fibers_test.cpp ../harness/fibers/block.cpp ../harness/fibers/fiber.cpp)
target_link_libraries(llmkit-test-sharded-fibers PRIVATE llmkit_split_cases llmkit_test_plain_main)
llmkit_add_distributed_test(fibers fibers llmkit-test-sharded-fibers)

add_executable(llmkit-test-sharded-gpu gpu_main.cpp gpu_test.cu)
target_link_libraries(llmkit-test-sharded-gpu PRIVATE llmkit_split_cases llmkit::compiled llmkit_test_sanitizers)
target_compile_options(llmkit-test-sharded-gpu PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:-lineinfo>")
llmkit_add_distributed_test(gpu gpu llmkit-test-sharded-gpu --test-case=threads:*)
foreach(tool IN ITEMS memcheck racecheck initcheck synccheck)
  llmkit_add_distributed_test(${tool} sanitizer sh "${CMAKE_CURRENT_SOURCE_DIR}/../harness/gpu/sanitize.sh" ${tool}
    $<TARGET_FILE:llmkit-test-sharded-gpu> --test-case=tour:*)
  set_tests_properties(distributed.${tool} PROPERTIES
    ENVIRONMENT_MODIFICATION "PATH=path_list_append:${CUDAToolkit_BIN_DIR}")
endforeach()

set(launch sh -c "echo 'skipped: NCCL was not found, so set NCCL_ROOT' && exit 77")
if(TARGET NCCL::NCCL)
  set(launch sh "${CMAKE_CURRENT_SOURCE_DIR}/on_one_gpu.sh")
  target_link_libraries(llmkit-test-sharded-gpu PRIVATE llmkit::nccl)
  target_compile_definitions(llmkit-test-sharded-gpu PRIVATE LLMKIT_TEST_NCCL)
  target_include_directories(llmkit-test-sharded-gpu PRIVATE "${PROJECT_SOURCE_DIR}/examples")

  add_executable(llmkit-test-nccl-error nccl_error_test.cpp)
  target_link_libraries(llmkit-test-nccl-error PRIVATE llmkit_test_plain_main)
  target_include_directories(llmkit-test-nccl-error SYSTEM PRIVATE
    $<TARGET_PROPERTY:NCCL::NCCL,INTERFACE_INCLUDE_DIRECTORIES>)
  llmkit_add_distributed_test(nccl_error cpu llmkit-test-nccl-error)
endif()
foreach(ranks IN ITEMS 2 4)
  llmkit_add_distributed_test(nccl_${ranks} gpu
    ${launch} ${ranks} $<TARGET_FILE:llmkit-test-sharded-gpu> --test-case=nccl:*)
  set_tests_properties(distributed.nccl_${ranks} PROPERTIES RESOURCE_LOCK nccl) # the processes take turns on the card
endforeach()
