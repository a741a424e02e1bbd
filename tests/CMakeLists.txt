# README.md in this folder says what lives where.

add_library(llmkit_test_options INTERFACE)
target_include_directories(llmkit_test_options INTERFACE "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(llmkit_test_options INTERFACE llmkit::llmkit llmkit_warnings)

# Backends. Each compiles the engine once, for all the programs that use it.

add_library(llmkit_test_memory STATIC backend/stored_matrix.cpp)
target_link_libraries(llmkit_test_memory PUBLIC llmkit_test_options)

add_library(llmkit_test_cpu_backend STATIC backend/cpu_backend.cpp)
target_link_libraries(llmkit_test_cpu_backend PUBLIC llmkit_test_memory)

foreach(backend IN ITEMS llmkit_test_gpu_backend llmkit_test_fast_math_backend)
  add_library(${backend} STATIC backend/gpu_sample.cu backend/gpu_apply.cu)
  target_link_libraries(${backend} PUBLIC llmkit_test_memory CUDA::cudart_static)
endforeach()
target_compile_options(llmkit_test_gpu_backend PRIVATE -lineinfo) # for compute-sanitizer's reports
target_compile_options(llmkit_test_fast_math_backend PRIVATE --use_fast_math)
target_compile_definitions(llmkit_test_fast_math_backend PRIVATE LLMKIT_TEST_FAST_MATH)

add_executable(llmkit-cases cases/main.cpp cases/translate.cpp)
target_link_libraries(llmkit-cases PRIVATE llmkit_test_cpu_backend llmkit_test_gpu_backend nlohmann_json::nlohmann_json)
foreach(place IN ITEMS cpu gpu)
  add_test(NAME cases.${place} WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}/cases" COMMAND sh -c
    [[answers=$("$0" --on "$1" <examples.jsonl) && echo "$answers" | diff examples.expected -]]
    $<TARGET_FILE:llmkit-cases> ${place})
  set_tests_properties(cases.${place} PROPERTIES LABELS cases SKIP_RETURN_CODE 77)
endforeach()

# What all test programs share.

add_library(llmkit_test_support STATIC
  reference/row.cpp
  reference/verdict.cpp
  support/checks.cpp
  support/doctest_main.cpp
  support/engine_tour.cpp
  support/random_cases.cpp
  support/row_shapes.cpp
  support/stages.cpp
  support/test_case.cpp)
target_link_libraries(llmkit_test_support PUBLIC llmkit_test_memory doctest::doctest)
target_compile_definitions(llmkit_test_support PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS)

# Test bodies only make calls, and optimising them would take longer than running them. They must not compile the
# engine, or the linker may pick their slow copy of it.
function(llmkit_add_test_bodies target)
  add_library(${target} OBJECT ${ARGN})
  target_link_libraries(${target} PUBLIC llmkit_test_support)
  target_compile_options(${target} PRIVATE -O0)
endfunction()

# Adds the ctest `<prefix>.<name>` for each `<name>_test.cpp` in the remaining arguments.
function(llmkit_add_tests prefix program)
  foreach(source IN LISTS ARGN)
    cmake_path(GET source FILENAME file)
    string(REPLACE "_test.cpp" "" name "${prefix}.${file}")
    add_test(NAME ${name} COMMAND ${program} "--source-file=*/${source}")
    set_tests_properties(${name} PROPERTIES LABELS ${prefix} SKIP_RETURN_CODE 77 TIMEOUT 600)
  endforeach()
endfunction()

set(core_tests # they need no stage of a user's
  properties/bad_values_test.cpp
  properties/distribution_test.cpp
  properties/known_answers_test.cpp
  properties/random_chains_test.cpp)
set(property_tests
  ${core_tests}
  properties/bad_input_test.cpp
  properties/invariance_test.cpp
  properties/users_stages_test.cpp
  properties/wide_rows_test.cpp)
llmkit_add_test_bodies(llmkit_property_tests ${property_tests})

# On the CPU.

set(host_tests host/disorderly_maps_test.cpp host/interface_test.cpp host/reference_test.cpp)
add_executable(llmkit-test-cpu host/main.cpp ${host_tests})
target_link_libraries(llmkit-test-cpu PRIVATE llmkit_test_cpu_backend llmkit_test_support llmkit_property_tests)
llmkit_add_tests(cpu llmkit-test-cpu ${property_tests} ${host_tests})

# On fibers.

set(fiber_tests fibers/emulation_test.cpp fibers/engine_test.cpp fibers/team_test.cpp)
add_executable(llmkit-test-fibers
  fibers/block.cpp fibers/fiber.cpp fibers/full_block.cpp fibers/small_block.cpp fibers/main.cpp ${fiber_tests})
target_link_libraries(llmkit-test-fibers PRIVATE llmkit_test_support)
llmkit_add_tests(fibers llmkit-test-fibers ${fiber_tests})

# On the GPU. These are skipped where there is none.

set(gpu_tests gpu/graph_test.cpp gpu/launch_shape_test.cpp gpu/memory_test.cpp gpu/tour_test.cpp)
llmkit_add_test_bodies(llmkit_gpu_tests ${gpu_tests})
add_executable(llmkit-test-gpu gpu/main.cpp gpu/slow_copy.cu)
target_link_libraries(llmkit-test-gpu PRIVATE llmkit_test_gpu_backend llmkit_property_tests llmkit_gpu_tests)
llmkit_add_tests(gpu llmkit-test-gpu ${property_tests} ${gpu_tests})

add_executable(llmkit-test-fast-math gpu/main.cpp)
target_link_libraries(llmkit-test-fast-math PRIVATE llmkit_test_fast_math_backend llmkit_property_tests)
llmkit_add_tests(fast_math llmkit-test-fast-math ${core_tests})

foreach(tool IN ITEMS memcheck racecheck initcheck synccheck)
  add_test(NAME sanitizer.${tool} COMMAND sh "${CMAKE_CURRENT_SOURCE_DIR}/gpu/sanitize.sh" ${tool}
    $<TARGET_FILE:llmkit-test-gpu> "--source-file=*/gpu/tour_test.cpp")
  set_tests_properties(sanitizer.${tool} PROPERTIES LABELS sanitizer SKIP_RETURN_CODE 77 TIMEOUT 600
    ENVIRONMENT_MODIFICATION "PATH=path_list_append:${CUDAToolkit_BIN_DIR}")
endforeach()

add_subdirectory(compile)
