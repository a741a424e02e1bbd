# What all tests share. ../README.md says what lives where.

# For the targets that compile the library's host code. The fibers switch stacks, which ASan would take for errors.
option(LLMKIT_SANITIZE_TESTS "Test the CPU's code under ASan and UBSan" OFF)
add_library(llmkit_test_sanitizers INTERFACE)
if(LLMKIT_SANITIZE_TESTS)
  target_compile_options(llmkit_test_sanitizers INTERFACE
    "$<$<COMPILE_LANGUAGE:CXX>:-fsanitize=address,undefined;-fno-sanitize-recover=all>")
  target_link_options(llmkit_test_sanitizers INTERFACE "$<HOST_LINK:-fsanitize=address;-fsanitize=undefined>")
endif()

if(NOT LLMKIT_BUILD_COMPILED) # which would install it
  target_link_libraries(llmkit_compiled PRIVATE llmkit_test_sanitizers)
endif()
if(LLMKIT_SANITIZE_TESTS)
  target_compile_options(llmkit_test_sanitizers INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:-O1>") # which compiles sooner
endif()
target_compile_options(llmkit_compiled PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:-lineinfo>") # for compute-sanitizer's reports

add_library(llmkit_test_options INTERFACE)
target_include_directories(llmkit_test_options INTERFACE . ..)
target_link_libraries(llmkit_test_options INTERFACE llmkit::llmkit llmkit_warnings)

add_library(llmkit_test_memory STATIC backend/backend.cpp backend/guarded_backend.cpp backend/stored_matrix.cpp)
target_link_libraries(llmkit_test_memory PUBLIC llmkit_test_options)

# Compiles calls from the headers. Each remaining argument is "<chain> <score type> <operation>...", and each group of
# them between two NEXT_FILE becomes a source file.
function(llmkit_compile_calls target place header extension)
  set(calls "")
  foreach(entry IN LISTS ARGN ITEMS NEXT_FILE)
    if(NOT entry STREQUAL NEXT_FILE)
      string(MAKE_C_IDENTIFIER "${entry}" name)
      string(REPLACE " " ", " types "${entry}")
      string(APPEND calls "const compiled<${place}, ${types}> ${name};\n")
    elseif(calls)
      set(source "${CMAKE_CURRENT_BINARY_DIR}/calls/${target}/${name}.${extension}")
      file(CONFIGURE OUTPUT "${source}" @ONLY CONTENT [[
#include "backend/compile_call.hpp"
#include "@header@"
namespace llmkit_test::calls {
@calls@}
]])
      target_sources(${target} PRIVATE "${source}")
      set(calls "")
    endif()
  endforeach()
  target_link_libraries(${target} PUBLIC llmkit_test_memory)
endfunction()

# A backend has the calls of `library` on `place`, and the remaining arguments from the headers.
function(llmkit_add_backend target place library)
  add_library(${target}_library OBJECT backend/library_calls.cpp)
  target_compile_definitions(${target}_library PRIVATE LLMKIT_TEST_PLACE=${place})
  target_link_libraries(${target}_library PRIVATE ${library} llmkit_test_options)
  add_library(${target}_headers OBJECT)
  if(place STREQUAL cpu)
    target_sources(${target}_library PRIVATE backend/cpu_backend.cpp)
    llmkit_compile_calls(${target}_headers lk::cpu llmkit/sampling.hpp cpp ${ARGN})
    target_link_libraries(${target}_library PRIVATE llmkit_test_sanitizers)
    target_link_libraries(${target}_headers PRIVATE llmkit_test_sanitizers)
  else()
    llmkit_compile_calls(${target}_headers lk::gpu llmkit/sampling.hpp cu ${ARGN})
    target_compile_options(${target}_headers PRIVATE -lineinfo)
  endif()
  target_compile_options(${target}_library PRIVATE -O0)

  add_library(${target} INTERFACE)
  target_link_libraries(${target} INTERFACE
    $<TARGET_OBJECTS:${target}_library> $<TARGET_OBJECTS:${target}_headers> ${target}_headers $<LINK_ONLY:${library}>)
  add_dependencies(${target} ${target}_library) # naming its objects does not build them
endfunction()

set(static_calls
  "mixed_chain f32 sample apply" NEXT_FILE
  "ten_stage_chain f32 sample" NEXT_FILE
  "classic_chain f32 sample"
  "classic_chain f16 apply_in_kind"
  "classic_chain bf16 apply_in_kind score_tokens select_unpooled unpadded<perplexity>" NEXT_FILE
  "draft_chain f32 unpadded<verify>" NEXT_FILE
  "narrow_chain f32 route_among<24> route_among<200>"
  "router_chain f32 route_among<256>"
  "router_chain f16 route_among<256>"
  "router_chain bf16 route_among<256>")
llmkit_add_backend(llmkit_test_cpu_backend cpu llmkit_compiled "mixed_chain f32 select" ${static_calls})
llmkit_add_backend(llmkit_test_gpu_backend gpu llmkit_compiled ${static_calls})

llmkit_add_compiled(llmkit_test_fast_math_kernels PLACES gpu OPERATIONS sample apply select TYPES float32)
llmkit_add_backend(llmkit_test_fast_math_backend gpu llmkit_test_fast_math_kernels "narrow_chain f32 route_among<24>")
target_compile_options(llmkit_test_fast_math_kernels PRIVATE --use_fast_math)
target_compile_options(llmkit_test_fast_math_backend_headers PRIVATE --use_fast_math)
target_compile_definitions(llmkit_test_fast_math_backend INTERFACE LLMKIT_TEST_FAST_MATH)

add_library(llmkit_test_fiber_backend OBJECT fibers/block.cpp fibers/fiber.cpp fibers/fiber_backend.cpp)
llmkit_compile_calls(llmkit_test_fiber_backend "fiber_place<true>" fibers/fiber_place.hpp cpp
  "mixed_chain f32 sample apply" NEXT_FILE
  "dynamic_chain f32 score_tokens score_lists route select" NEXT_FILE
  "dynamic_chain bf16 sample select_unpooled" NEXT_FILE
  "dynamic_chain f32 unpadded<verify>" NEXT_FILE
  "classic_chain bf16 select_unpooled unpadded<perplexity>"
  "narrow_chain f32 route_among<24> route_among<200>"
  "router_chain f32 route_among<256>")
target_compile_options(llmkit_test_fiber_backend PRIVATE -O1)

add_executable(llmkit-cases cases/main.cpp cases/model_files.cpp cases/routing.cpp cases/selection.cpp
  cases/stages.cpp cases/stops.cpp cases/translate.cpp)
target_link_libraries(llmkit-cases PRIVATE llmkit_test_cpu_backend llmkit_test_gpu_backend nlohmann_json::nlohmann_json)
target_compile_options(llmkit-cases PRIVATE -O0)
target_precompile_headers(llmkit-cases PRIVATE cases/translate.hpp)
set_target_properties(llmkit-cases PROPERTIES RUNTIME_OUTPUT_DIRECTORY ..)
foreach(place IN ITEMS cpu gpu)
  add_test(NAME cases.${place} WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}/cases" COMMAND sh -c
    [[answers=$("$0" --on "$1" <examples.jsonl) && echo "$answers" | diff examples.expected -]]
    $<TARGET_FILE:llmkit-cases> ${place})
  set_tests_properties(cases.${place} PROPERTIES LABELS cases SKIP_RETURN_CODE 77)
endforeach()

find_package(Threads REQUIRED)

add_library(llmkit_test_runner STATIC support/doctest_main.cpp)
target_link_libraries(llmkit_test_runner PUBLIC llmkit_test_options doctest::doctest)
target_compile_definitions(llmkit_test_runner PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS)

# The `main` of a program that has no backend under test.
add_library(llmkit_test_plain_main STATIC support/plain_main.cpp)
target_link_libraries(llmkit_test_plain_main PUBLIC llmkit_test_runner)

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
  support/lazy_cases.cpp
  support/perplexity_checks.cpp
  support/random_cases.cpp
  support/random_drafts.cpp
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
target_compile_options(llmkit_test_support PRIVATE -O1)
target_precompile_headers(llmkit_test_support PRIVATE <doctest/doctest.h> <llmkit/llmkit.hpp> support/test_case.hpp)
