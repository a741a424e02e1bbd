# llmkit-bench. The cases are spread over files of a few kernels each, which compile side by side, the slowest first.

set(sampling_sources row_chains.cu dynamic.cu step_dynamic.cu step_cuts.cu step_penalties.cu all_on.cu
  penalties_and_masks.cu top_k.cu without_top_k.cu random_chains.cu score_tokens.cu drafts.cu perplexity.cu inputs.cu suite.cu)
set(routing_sources dynamic.cu presets.cu layer.cu suite.cu)
set(sparse_sources any_chain.cu counting.cu tools.cu suite.cu)
set(head_sources suite.cu)
set(sharded_sources penalties.cu raw_figures.cu suite.cu)
set(cpu_sources suite.cpp)
set(stops_sources suite.cpp)

set(all_suites sampling routing sparse head sharded cpu stops)
set(LLMKIT_BENCH_SUITES "" CACHE STRING "The suites to compile into llmkit-bench, with commas between; empty for all")
string(REPLACE "," ";" suites "${LLMKIT_BENCH_SUITES}")
if(NOT suites)
  set(suites ${all_suites})
endif()
list(REMOVE_DUPLICATES suites)

add_library(llmkit_bench_options INTERFACE)
target_include_directories(llmkit_bench_options INTERFACE . "${PROJECT_SOURCE_DIR}/examples/demo")
target_compile_definitions(llmkit_bench_options INTERFACE
  "LLMKIT_REAL_LOGITS=\"${PROJECT_SOURCE_DIR}/examples/demo/data/gpt2_logits.npy\"")
target_link_libraries(llmkit_bench_options INTERFACE llmkit::llmkit llmkit_warnings)

add_executable(llmkit-bench main.cpp options.cpp report.cpp results.cpp)
target_link_libraries(llmkit-bench PRIVATE llmkit_bench_options CLI11::CLI11 CUDA::cudart_static)

# Every suite stays a target, so that another choice of suites compiles none again.
foreach(suite IN LISTS all_suites)
  list(TRANSFORM ${suite}_sources PREPEND ${suite}/)
  add_library(llmkit_bench_${suite} OBJECT EXCLUDE_FROM_ALL ${${suite}_sources})
  target_link_libraries(llmkit_bench_${suite} PRIVATE llmkit_bench_options)
endforeach()
include(cpu/llama.cmake)
target_link_libraries(llmkit_bench_head INTERFACE CUDA::cublas) # to compare with
find_package(Threads REQUIRED)
target_link_libraries(llmkit_bench_sharded INTERFACE Threads::Threads)

add_library(llmkit_bench_compiled STATIC EXCLUDE_FROM_ALL sampling/compiled.cu)
target_link_libraries(llmkit_bench_compiled PRIVATE llmkit_bench_options llmkit::compiled)
target_link_libraries(llmkit_bench_sampling INTERFACE llmkit_bench_compiled)

add_library(llmkit-peers MODULE EXCLUDE_FROM_ALL peers/calls.cu) # peers/compare.py loads it
target_link_libraries(llmkit-peers PRIVATE llmkit_bench_options CUDA::cudart_static)

foreach(suite IN LISTS suites)
  if(NOT suite IN_LIST all_suites)
    list(JOIN all_suites ", " known)
    message(FATAL_ERROR "There is no benchmark suite '${suite}'. There are: ${known}.")
  endif()
  target_link_libraries(llmkit-bench PRIVATE llmkit_bench_${suite})
endforeach()
