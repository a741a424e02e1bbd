# README.md in this folder says what lives where.

if(NOT LLMKIT_OPTIMIZE_TEST_KERNELS)
  llmkit_skip_kernel_optimization()
endif()

# For the targets that compile the library's host code. The fibers switch stacks, which ASan would take for errors.
option(LLMKIT_SANITIZE_TESTS "Test the CPU's code under ASan and UBSan" OFF)
add_library(llmkit_test_sanitizers INTERFACE)
if(LLMKIT_SANITIZE_TESTS)
  target_compile_options(llmkit_test_sanitizers INTERFACE
    "$<$<COMPILE_LANGUAGE:CXX>:-fsanitize=address,undefined;-fno-sanitize-recover=all>")
  target_link_options(llmkit_test_sanitizers INTERFACE "$<HOST_LINK:-fsanitize=address;-fsanitize=undefined>")
endif()

add_library(llmkit_test_options INTERFACE)
target_include_directories(llmkit_test_options INTERFACE "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(llmkit_test_options INTERFACE llmkit::llmkit llmkit_warnings)

# Backends. A kernel whose chain is put together at run time takes over half a minute to compile, so each is compiled
# once, for all programs, and only for the types listed here. backend/backend.hpp says what serves the others.

add_library(llmkit_test_memory STATIC backend/backend.cpp backend/guarded_backend.cpp backend/stored_matrix.cpp)
target_link_libraries(llmkit_test_memory PUBLIC llmkit_test_options)

# Each remaining argument is "<chain> <score type> <operation>...", and becomes a source file of its own.
function(llmkit_compile_calls target place header extension)
  foreach(entry IN LISTS ARGN)
    string(MAKE_C_IDENTIFIER "${entry}" name)
    string(REPLACE " " ", " types "${entry}")
    set(source "${CMAKE_CURRENT_BINARY_DIR}/calls/${target}/${name}.${extension}")
    file(CONFIGURE OUTPUT "${source}" @ONLY CONTENT [[
#include "backend/compile_call.hpp"
#include "@header@"
namespace llmkit_test::calls {
const compiled<@place@, @types@> @name@;
}
]])
    target_sources(${target} PRIVATE "${source}")
  endforeach()
  target_link_libraries(${target} PUBLIC llmkit_test_memory)
endfunction()

set(common_calls
  "mixed_chain f32 sample apply"
  "ten_stage_chain f32 sample"
  "classic_chain f32 sample"
  "classic_chain f16 apply_in_kind"
  "classic_chain bf16 apply_in_kind score_tokens"
  "classic_chain bf16 select_unpooled"
  "dynamic_chain f16 counted<select>"
  "dynamic_chain bf16 counted<select>"
  "dynamic_chain f32 select"
  "draft_chain f32 unpadded<verify>"
  "classic_chain bf16 unpadded<perplexity>"
  "narrow_chain f32 route_among<24> route_among<200>"
  "router_chain f32 route_among<256>"
  "router_chain f16 route_among<256>"
  "router_chain bf16 route_among<256>")

add_library(llmkit_test_cpu_backend OBJECT backend/cpu_backend.cpp)
llmkit_compile_calls(llmkit_test_cpu_backend lk::cpu llmkit/sampling.hpp cpp ${common_calls}
  "dynamic_chain f16 sample apply score_tokens"
  "dynamic_chain bf16 sample apply score_tokens"
  "dynamic_chain f32 sample apply score_tokens route"
  "mixed_chain f32 select")
target_link_libraries(llmkit_test_cpu_backend PRIVATE llmkit_test_sanitizers)
if(LLMKIT_SANITIZE_TESTS)
  target_compile_options(llmkit_test_cpu_backend PRIVATE -O1) # which compiles sooner
endif()

add_library(llmkit_test_gpu_plain_calls STATIC
  backend/gpu_decode_calls.cu backend/gpu_expert_calls.cu backend/gpu_index_calls.cu)
target_link_libraries(llmkit_test_gpu_plain_calls PUBLIC llmkit_test_options CUDA::cudart_static)
target_compile_options(llmkit_test_gpu_plain_calls PRIVATE -lineinfo)

add_library(llmkit_test_gpu_backend OBJECT)
llmkit_compile_calls(llmkit_test_gpu_backend lk::gpu llmkit/sampling.hpp cu ${common_calls}
  "dynamic_chain f32 sample"
  "dynamic_chain f32 route"
  "dynamic_chain f32 enclosed<apply> enclosed<score_tokens>"
  "dynamic_chain bf16 enclosed<sample> enclosed<apply>"
  "dynamic_chain f16 enclosed<sample>")
target_link_libraries(llmkit_test_gpu_backend PUBLIC llmkit_test_gpu_plain_calls)
target_compile_options(llmkit_test_gpu_backend PRIVATE -lineinfo) # for compute-sanitizer's reports

add_library(llmkit_test_fast_math_backend OBJECT)
llmkit_compile_calls(llmkit_test_fast_math_backend lk::gpu llmkit/sampling.hpp cu
  "dynamic_chain f32 enclosed<sample> enclosed<apply>"
  "dynamic_chain f32 counted<select>"
  "narrow_chain f32 route_among<24>")
target_link_libraries(llmkit_test_fast_math_backend PUBLIC llmkit_test_gpu_plain_calls)
target_compile_options(llmkit_test_fast_math_backend PRIVATE --use_fast_math)
target_compile_definitions(llmkit_test_fast_math_backend INTERFACE LLMKIT_TEST_FAST_MATH)

add_executable(llmkit-cases cases/main.cpp cases/model_files.cpp cases/routing.cpp cases/selection.cpp
  cases/stages.cpp cases/stops.cpp cases/translate.cpp)
target_link_libraries(llmkit-cases PRIVATE llmkit_test_cpu_backend llmkit_test_gpu_backend nlohmann_json::nlohmann_json)
foreach(place IN ITEMS cpu gpu)
  add_test(NAME cases.${place} WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}/cases" COMMAND sh -c
    [[answers=$("$0" --on "$1" <examples.jsonl) && echo "$answers" | diff examples.expected -]]
    $<TARGET_FILE:llmkit-cases> ${place})
  set_tests_properties(cases.${place} PROPERTIES LABELS cases SKIP_RETURN_CODE 77)
endforeach()

# What all test programs share.

find_package(Threads REQUIRED)

add_library(llmkit_test_runner STATIC support/doctest_main.cpp)
target_link_libraries(llmkit_test_runner PUBLIC llmkit_test_options doctest::doctest)
target_compile_definitions(llmkit_test_runner PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS)

add_library(llmkit_test_support STATIC
  reference/choosing.cpp
  reference/cuts.cpp
  reference/history.cpp
  reference/listing.cpp
  reference/row.cpp
  reference/statistics.cpp
  reference/verdict.cpp
  support/checks.cpp
  support/chi_square.cpp
  support/chooser.cpp
  support/decode_checks.cpp
  support/draft_checks.cpp
  support/engine_tour.cpp
  support/group_checks.cpp
  support/index_checks.cpp
  support/perplexity_checks.cpp
  support/random_cases.cpp
  support/random_routes.cpp
  support/random_selections.cpp
  support/random_stages.cpp
  support/route_checks.cpp
  support/row_shapes.cpp
  support/select_checks.cpp
  support/stages/cuts.cpp
  support/stages/feedback.cpp
  support/stages/routing.cpp
  support/stages/touches.cpp
  support/stages/users.cpp
  support/subset_checks.cpp
  support/test_case.cpp)
target_link_libraries(llmkit_test_support PUBLIC llmkit_test_memory llmkit_test_runner Threads::Threads)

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

set(core_tests # they need nothing but `sample` and `apply` with a dynamic chain, `route` with a narrow one, and counting
  properties/bad_values_test.cpp
  properties/counted_selection_test.cpp
  properties/distribution_test.cpp
  properties/feedback_test.cpp
  properties/history_test.cpp
  properties/known_answers_test.cpp
  properties/narrow_engine_test.cpp
  properties/random_chains_test.cpp
  properties/stage_answers_test.cpp)
set(property_tests
  ${core_tests}
  properties/activation_test.cpp
  properties/advance_test.cpp
  properties/bad_decoding_test.cpp
  properties/bad_indices_test.cpp
  properties/bad_input_test.cpp
  properties/bad_routes_test.cpp
  properties/bad_stages_test.cpp
  properties/chain_forms_test.cpp
  properties/convert_indices_test.cpp
  properties/drafts_test.cpp
  properties/grouping_test.cpp
  properties/invariance_test.cpp
  properties/limits_test.cpp
  properties/move_rows_test.cpp
  properties/pad_mask_test.cpp
  properties/perplexity_test.cpp
  properties/random_routes_test.cpp
  properties/random_subsets_test.cpp
  properties/route_answers_test.cpp
  properties/run_lengths_test.cpp
  properties/safe_defaults_test.cpp
  properties/score_tokens_test.cpp
  properties/selection_test.cpp
  properties/soak_test.cpp
  properties/users_stages_test.cpp
  properties/wide_rows_test.cpp)
llmkit_add_test_bodies(llmkit_property_tests ${property_tests})

# On the CPU.

set(host_tests host/decode_interface_test.cpp host/disorderly_maps_test.cpp host/divisor_test.cpp
  host/interface_test.cpp host/reference_test.cpp host/size_limits_test.cpp host/sparse_interface_test.cpp)
add_executable(llmkit-test-cpu host/main.cpp ${host_tests})
target_link_libraries(llmkit-test-cpu PRIVATE
  llmkit_test_cpu_backend llmkit_test_support llmkit_property_tests llmkit_test_sanitizers)
if(LLMKIT_SANITIZE_TESTS)
  target_compile_options(llmkit-test-cpu PRIVATE -O1)
endif()
llmkit_add_tests(cpu llmkit-test-cpu ${property_tests} ${host_tests})

# On fibers.

set(fiber_tests fibers/decoding_test.cpp fibers/emulation_test.cpp fibers/engine_test.cpp fibers/routing_test.cpp
  fibers/selection_test.cpp fibers/team_test.cpp)
add_executable(llmkit-test-fibers
  fibers/block.cpp fibers/fiber.cpp fibers/fiber_backend.cpp fibers/main.cpp ${fiber_tests})
llmkit_compile_calls(llmkit-test-fibers "fiber_place<true>" fibers/fiber_place.hpp cpp
  "mixed_chain f32 sample apply"
  "dynamic_chain f32 enclosed<score_tokens>"
  "dynamic_chain bf16 sample"
  "dynamic_chain f32 route"
  "dynamic_chain f32 select"
  "dynamic_chain bf16 counted<select>"
  "classic_chain bf16 select_unpooled"
  "draft_chain f32 unpadded<verify>"
  "classic_chain bf16 unpadded<perplexity>"
  "narrow_chain f32 route_among<24> route_among<200>"
  "router_chain f32 route_among<256>")
target_link_libraries(llmkit-test-fibers PRIVATE llmkit_test_support)
llmkit_add_tests(fibers llmkit-test-fibers ${fiber_tests})

# On the GPU. These are skipped where there is none.

set(gpu_tests gpu/decoding_test.cpp gpu/failures_test.cpp gpu/graph_test.cpp gpu/in_kernel_test.cpp
  gpu/launch_shape_test.cpp gpu/memory_test.cpp gpu/routing_test.cpp gpu/sparse_test.cpp gpu/tour_test.cpp)
llmkit_add_test_bodies(llmkit_gpu_tests ${gpu_tests})
add_executable(llmkit-test-gpu gpu/main.cpp gpu/gate_kernel.cu gpu/own_kernels.cu gpu/slow_copy.cu)
target_link_libraries(llmkit-test-gpu PRIVATE llmkit_test_gpu_backend llmkit_property_tests llmkit_gpu_tests)
llmkit_add_tests(gpu llmkit-test-gpu ${property_tests} ${gpu_tests})
set_tests_properties(gpu.soak gpu.failures PROPERTIES RUN_SERIAL ON) # they watch the whole device's memory

add_executable(llmkit-test-sticky-error gpu/sticky_error_test.cu)
target_link_libraries(llmkit-test-sticky-error PRIVATE llmkit_test_runner)
add_test(NAME gpu.sticky_error COMMAND llmkit-test-sticky-error)
set_tests_properties(gpu.sticky_error PROPERTIES LABELS gpu SKIP_RETURN_CODE 77 TIMEOUT 600)

add_executable(llmkit-test-fast-math gpu/main.cpp)
target_link_libraries(llmkit-test-fast-math PRIVATE llmkit_test_fast_math_backend llmkit_property_tests)
llmkit_add_tests(fast_math llmkit-test-fast-math ${core_tests})

string(JOIN "," sanitized */gpu/tour_test.cpp */gpu/in_kernel_test.cpp */gpu/routing_test.cpp */gpu/sparse_test.cpp
  */gpu/decoding_test.cpp */move_rows_test.cpp)
foreach(tool IN ITEMS memcheck racecheck initcheck synccheck)
  add_test(NAME sanitizer.${tool} COMMAND sh "${CMAKE_CURRENT_SOURCE_DIR}/gpu/sanitize.sh" ${tool}
    $<TARGET_FILE:llmkit-test-gpu>
    "--source-file=${sanitized}" --test-case-exclude=*max_width*) # that one would take too long
  set_tests_properties(sanitizer.${tool} PROPERTIES LABELS sanitizer SKIP_RETURN_CODE 77 TIMEOUT 600
    ENVIRONMENT_MODIFICATION "PATH=path_list_append:${CUDAToolkit_BIN_DIR}")
endforeach()

include(commands.cmake)
add_subdirectory(compile)
add_subdirectory(docs)
add_subdirectory(runtime)
add_subdirectory(text)
add_subdirectory(stops)
add_subdirectory(checkpoints)
add_subdirectory(io)
add_subdirectory(profile)
add_subdirectory(peers)
add_subdirectory(fuzz)
add_subdirectory(real_model)
