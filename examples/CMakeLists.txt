add_subdirectory(demo)

if(LLMKIT_BUILD_TESTS AND NOT LLMKIT_OPTIMIZE_TEST_KERNELS)
  llmkit_skip_kernel_optimization()
endif()

# Each example is also a test: given the remaining arguments, its output must match `expected`.
# Exit status 77 says that it needs a GPU.
function(llmkit_add_example source expected)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE llmkit::llmkit llmkit_warnings)
  add_test(NAME example.${name} COMMAND ${name} ${ARGN})
  set_tests_properties(example.${name} PROPERTIES PASS_REGULAR_EXPRESSION "${expected}" SKIP_RETURN_CODE 77)
endfunction()

llmkit_add_example(01_quick_start.cu "^(row [0-3] drew token 100[3-6]\n)+$")
llmkit_add_example(02_on_the_cpu.cpp "^scores: -inf 6 -inf 5 -inf 4\ntokens:( [135])+\n$")
llmkit_add_example(03_your_own_stages.cpp "^2.37 1.66 0.95 0.00 -inf\n2.37 1.66 -inf -inf -inf\n$")
llmkit_add_example(04_per_row_settings.cu
  "^row 0 drew [0-9], [^\n]*\nrow 1 drew 0, log-probability 0.00\nrow 2 drew [0-2], log-probability -1.[012]0\n$")
llmkit_add_example(05_a_stage_with_state.cpp "^tokens: 0 1 2 0 1 0 2 0\n$")
string(CONCAT replies
  "^100 107 114 121 128 .the same alone.\n"
  "200 204 ([0-9]*[02468] )+.the same alone.\n"
  "300 [0-9]+ [0-9]+ .the same alone.\n"
  "407 400 406 413 .the same alone.\n"
  "500 50[5-9] [0-9 ]+.the same alone.\n$")
llmkit_add_example(06_decode_loop.cu "${replies}")
llmkit_add_example(07_chains_from_text.cpp "^[^\n]* drew 0\n[^\n]* drew 2\n[^\n]* drew 1\n.*nearest is temperature\n$")
llmkit_add_example(08_inside_your_kernel.cu
  "^row 0 drew token 100[4-6]\nrow 1 drew token 200[4-6]\nrow 2 drew token 300[4-6]\nrow 3 drew token 400[4-6]\n$")
llmkit_add_example(09_moe_layer.cu
  "^48 tokens in 240 slots: as [^\n]*\n5 tokens in 25 slots: as [^\n]*\n0 tokens in 0 slots: as the plain loop\n$")
llmkit_add_example(10_polar_sparsity.cu "^512 of 2048 neurons[^\n]*: as [^\n]*\n4 of 16 heads[^\n]*: as [^\n]*\n$")
string(CONCAT slots
  "^2048 of 50000 positions: slots 196544, 148625 ... 146575\n"
  "100 of 100 positions: slots 131008, 131009 ... -1\n"
  "0 of 0 positions: slots -1, -1 ... -1\n$")
llmkit_add_example(11_paged_attention_indices.cu "${slots}")
# The expected means are 98, 294, 826, 1975 and 3488.
llmkit_add_example(12_union_growth.cpp
  "\n +1 +9[78] [^\n]*\n +4 +29. [^\n]*\n +16 +82. [^\n]*\n +64 +197. [^\n]*\n +256 +34[789]. [^\n]* 3584\n$")
if(TARGET nlohmann_json::nlohmann_json)
  llmkit_add_example(13_model_folder.cpp
    "^not honoured: forced_eos_token_id\nsampler: repetition_penalty.*experts: 2 of 8\n.*bias: -0.25 "
    "${CMAKE_CURRENT_SOURCE_DIR}/tiny_model")
  target_link_libraries(13_model_folder PRIVATE llmkit::io)
endif()
string(CONCAT stories
  "^\"The cat sat down.\" .end token.\n"
  "\"Q: why. A: because \" .stop string.\n"
  "\"and on and on and on\" .length.\n"
  "\"Say when\" .stop sequence.\n$")
llmkit_add_example(14_generation_loop.cu "${stories}")
llmkit_add_example(15_speculative_decoding.cpp
  "^plain: 400 passes[^\n]*\nmatching: 1[0-9][0-9] passes, the same tokens\nrejection: 1[0-9][0-9] passes\n$")
llmkit_add_example(16_profiling.cu "^saved 100 steps in decode.hatchet\n$")
target_link_libraries(16_profiling PRIVATE llmkit::profile)
llmkit_add_example(17_hidden_states.cpp "^(row [0-2] drew the same token from [0-9]?[0-9][0-9][0-9] logits [^\n]*\n)+$")

# These run as a process for each rank, and their exit status says whether they agree with one GPU.
if(TARGET NCCL::NCCL)
  foreach(name IN ITEMS 18_tensor_parallel 19_expert_parallel)
    add_executable(${name} ${name}.cu)
    target_link_libraries(${name} PRIVATE llmkit::nccl llmkit_warnings)
    add_test(NAME example.${name}
      COMMAND sh "${PROJECT_SOURCE_DIR}/tests/distributed/on_one_gpu.sh" 2 $<TARGET_FILE:${name}>)
    set_tests_properties(example.${name} PROPERTIES LABELS "distributed;gpu" SKIP_RETURN_CODE 77 TIMEOUT 100
      RESOURCE_LOCK nccl)
  endforeach()
endif()
