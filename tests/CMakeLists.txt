# README.md in this folder says what lives where.

if(NOT LLMKIT_OPTIMIZE_TEST_KERNELS)
  llmkit_skip_kernel_optimization()
endif()

add_subdirectory(harness)

# Adds the ctest `<prefix>.<name>` for each `<name>_test.cpp` in the remaining arguments. Its labels are the prefix, and
# the file's folder if it has one.
function(llmkit_add_tests prefix program)
  foreach(source IN LISTS ARGN)
    cmake_path(GET source PARENT_PATH subject)
    string(REGEX REPLACE "^(.*/)?(host_|fibers_|gpu_)?(.*)_test\\.cpp$" "${prefix}.\\3" name "${source}")
    add_test(NAME ${name} COMMAND ${program} "--source-file=*/${source}")
    set_tests_properties(${name} PROPERTIES LABELS "${prefix};${subject}" SKIP_RETURN_CODE 77 TIMEOUT 600)
  endforeach()
endfunction()

# In these subjects, the start of a file's name says where it runs. Without one it runs on both the CPU and the GPU.
set(patterns sampling routing sparse decode head runtime)
list(TRANSFORM patterns APPEND /*_test.cpp)
file(GLOB property_tests CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" ${patterns})
foreach(place IN ITEMS host fibers gpu)
  set(${place}_tests ${property_tests})
  list(FILTER ${place}_tests INCLUDE REGEX /${place}_)
  list(FILTER property_tests EXCLUDE REGEX /${place}_)
endforeach()

# Test bodies only make calls, and optimising them would take longer than running them. They must not compile the
# engine, or the linker may pick their slow copy of it.
function(llmkit_add_test_bodies target)
  add_library(${target} OBJECT ${ARGN})
  target_link_libraries(${target} PUBLIC llmkit_test_support)
  target_compile_options(${target} PRIVATE -O0)
  if(target STREQUAL llmkit_property_tests)
    target_precompile_headers(${target} PRIVATE <doctest/doctest.h> <llmkit/llmkit.hpp> harness/support/checks.hpp)
  else()
    target_precompile_headers(${target} REUSE_FROM llmkit_property_tests)
  endif()
endfunction()

llmkit_add_test_bodies(llmkit_property_tests ${property_tests})
target_sources(llmkit_test_support PRIVATE head/harness/head_cases.cpp)

add_executable(llmkit-test-cpu harness/backend/cpu_main.cpp head/harness/on_cpu.cpp ${host_tests})
target_link_libraries(llmkit-test-cpu PRIVATE
  llmkit::compiled llmkit_test_cpu_backend llmkit_test_support llmkit_property_tests llmkit_test_sanitizers)
target_compile_options(llmkit-test-cpu PRIVATE -O1)
llmkit_add_tests(cpu llmkit-test-cpu ${property_tests} ${host_tests})

llmkit_add_test_bodies(llmkit_fiber_tests ${fibers_tests})
add_executable(llmkit-test-fibers harness/fibers/main.cpp head/harness/on_fibers.cpp)
target_compile_options(llmkit-test-fibers PRIVATE -O1)
target_link_libraries(llmkit-test-fibers PRIVATE llmkit_test_fiber_backend llmkit_fiber_tests)
llmkit_add_tests(fibers llmkit-test-fibers ${fibers_tests})
set_tests_properties(fibers.engine PROPERTIES COST 100) # the longest tests start first

# On the GPU. These are skipped where there is none.

llmkit_add_test_bodies(llmkit_gpu_tests ${gpu_tests})
add_executable(llmkit-test-gpu
  harness/gpu/main.cpp harness/gpu/gate_kernel.cu harness/gpu/own_kernels.cu harness/gpu/slow_copy.cu head/harness/on_gpu.cu)
target_link_libraries(llmkit-test-gpu PRIVATE llmkit::compiled llmkit_test_gpu_backend llmkit_property_tests llmkit_gpu_tests)
llmkit_add_tests(gpu llmkit-test-gpu ${property_tests} ${gpu_tests})
set_tests_properties(gpu.soak gpu.failures PROPERTIES RUN_SERIAL ON) # they watch the whole device's memory

add_executable(llmkit-test-sticky-error runtime/sticky_error_test.cu)
target_link_libraries(llmkit-test-sticky-error PRIVATE llmkit_test_runner)
add_test(NAME gpu.sticky_error COMMAND llmkit-test-sticky-error)
set_tests_properties(gpu.sticky_error PROPERTIES LABELS "gpu;runtime" SKIP_RETURN_CODE 77 TIMEOUT 600)

add_executable(llmkit-test-fast-math harness/gpu/main.cpp head/harness/on_gpu.cu)
target_compile_options(llmkit-test-fast-math PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:--use_fast_math>")
target_link_libraries(llmkit-test-fast-math PRIVATE llmkit_test_fast_math_backend llmkit_property_tests)
set(fast_math_tests ${property_tests}) # these need no other operation than its kernels have
list(FILTER fast_math_tests INCLUDE REGEX
  "/(bad_values|counted_selection|distribution|feedback|history|(known|stage)_answers|narrow_engine|random_(chains|heads)|softcap)_test")
llmkit_add_tests(fast_math llmkit-test-fast-math ${fast_math_tests})

string(JOIN "," sanitized */gpu_tour_test.cpp */gpu_in_kernel_test.cpp */gpu_routing_test.cpp */gpu_sparse_test.cpp
  */gpu_decoding_test.cpp */move_rows_test.cpp */token_counts_test.cpp */gpu_head_test.cpp)
foreach(tool IN ITEMS memcheck racecheck initcheck synccheck)
  add_test(NAME sanitizer.${tool} COMMAND sh "${CMAKE_CURRENT_SOURCE_DIR}/harness/gpu/sanitize.sh" ${tool}
    $<TARGET_FILE:llmkit-test-gpu>
    "--source-file=${sanitized}" --test-case-exclude=*max_width*) # that one would take too long
  set_tests_properties(sanitizer.${tool} PROPERTIES LABELS sanitizer SKIP_RETURN_CODE 77 TIMEOUT 600
    ENVIRONMENT_MODIFICATION "PATH=path_list_append:${CUDAToolkit_BIN_DIR}")
endforeach()

include(commands.cmake)
add_subdirectory(build)
add_subdirectory(decode/stops)
add_subdirectory(distributed)
add_subdirectory(runtime/scripted)
add_subdirectory(text)
add_subdirectory(head/real_models)
add_subdirectory(io)
add_subdirectory(profile)
add_subdirectory(fuzz)
