set(data_definition "LLMKIT_DEMO_DATA=\"${CMAKE_CURRENT_SOURCE_DIR}/data\"")

add_executable(llmkit-demo run_on_gpu.cu run_on_cpu.cpp chain.cpp main.cpp options.cpp report.cpp)
target_compile_definitions(llmkit-demo PRIVATE "${data_definition}")
target_link_libraries(llmkit-demo PRIVATE llmkit::compiled llmkit_warnings)

if(NOT LLMKIT_BUILD_TESTS)
  return()
endif()

add_executable(llmkit-npy-test npy_test.cpp)
target_compile_definitions(llmkit-npy-test PRIVATE "${data_definition}" DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN)
target_link_libraries(llmkit-npy-test PRIVATE llmkit::llmkit llmkit_warnings doctest::doctest)
add_test(NAME demo.npy_reader COMMAND llmkit-npy-test)

# Runs the demo with the remaining arguments. What it prints must match `expected`.
function(llmkit_add_demo_test name expected)
  add_test(NAME demo.${name} COMMAND llmkit-demo ${ARGN})
  set_tests_properties(demo.${name} PROPERTIES PASS_REGULAR_EXPRESSION "${expected}")
endfunction()

# The probabilities were worked out from data/gpt2_logits.npy with NumPy.
llmkit_add_demo_test(defaults "cup of\"\n +kept 3 of 50257.*\n +73.29% +6891 +\" coffee\".* us a call")
llmkit_add_demo_test(own_file "row 0\n +kept 1 of 50257\n +100.00% +1829\n +drew 1829 1829\n"
  --on cpu --top-k=1 --draws 2 "${CMAKE_CURRENT_SOURCE_DIR}/data/gpt2_logits.npy")
llmkit_add_demo_test(cut_then_heat "United\"\n +kept 1 of" --on cpu --top-p 0.9 --temperature 100)
llmkit_add_demo_test(heat_then_cut "United\"\n +kept [0-9][0-9][0-9]+ of" --on cpu --temperature 100 --top-p 0.9)
llmkit_add_demo_test(bad_number "--top-k is '0.5'" --top-k 0.5)
llmkit_add_demo_test(bad_stage "temperature is -1" --temperature -1)
llmkit_add_demo_test(bad_file "not a .npy file" "${CMAKE_CURRENT_LIST_FILE}")

# Three rows of float16: 1 2 1, then 1 NaN NaN, then NaN +inf -inf.
add_test(NAME demo.write_odd_values COMMAND sh -c [[
  printf '\223NUMPY\1\0\166\0%-117s\n' "{'descr': '>f2', 'fortran_order': False, 'shape': (3, 3), }" >odd.npy &&
  printf '\74\0\100\0\74\0\74\0\176\0\376\0\176\0\174\0\374\0' >>odd.npy]])
set_tests_properties(demo.write_odd_values PROPERTIES FIXTURES_SETUP odd_values)
llmkit_add_demo_test(odd_values "row 0\n +kept.*row 1\n +holds 2 NaN, first at id 1\n +kept 1 of 3.*holds 1 .inf, first at id 1\n"
  --on cpu odd.npy)
llmkit_add_demo_test(odd_values_not_shown "hold 3 NaN, first in row 1.*hold 1 .inf, first in row 2" --on cpu --rows 1 odd.npy)
set_tests_properties(demo.odd_values demo.odd_values_not_shown PROPERTIES FIXTURES_REQUIRED odd_values)

llmkit_add_demo_test(chain "Chain:  top_k\\(2\\) . ban\\(.ids\\)\n.*cup of\"\n +kept 1 of 50257\n +100.00% +8887 "
  --chain "TOP_K( 2 )|ban($IDS)" --ids 6891)
llmkit_add_demo_test(list_in_text "Chain:  top_k\\(2\\) . ban\\(.6891, 7.\\)\n.*cup of\"\n +kept 1 of 50257\n +100.00% +8887 "
  --chain "top_k(2) | ban([6891,7])")
llmkit_add_demo_test(empty_chain "Chain:  no stages\n.*kept 50257 of" --on cpu "--chain= ")
llmkit_add_demo_test(history "cup of\"\n +kept 1 of 50257\n +100.00% +8887 "
  --chain "no_repeat_ngram(2, $history) | top_k(1)" --history 286,6891,286)
llmkit_add_demo_test(sequence_bias "cup of\"\n +kept 1 of 50257\n +100.00% +8887 "
  --chain "sequence_bias($ids, $ends, $values, $history) | top_k(1)" --ids 286,6891 --ends 2 --values -inf --history 286)
llmkit_add_demo_test(states "United\"\n +kept 1 of 50257\n +100.00% +1829 "
  --chain "mirostat(1, 0.1, $mirostat) | adaptive_p(0.5, 0.9, $adaptive_p)")
llmkit_add_demo_test(bad_chain "nearest is top_p\n  top_k\\(4\\) . topp\\(0.9\\)\n             \\^\n"
  --chain "top_k(4) | topp(0.9)")
llmkit_add_demo_test(no_history "each need the option" --chain "dry(0.8, $history)")
llmkit_add_demo_test(bad_list "--ids is '1,,2'" --ids 1,,2)
llmkit_add_demo_test(two_chains "put top_k\\(4\\) into it" --chain "top_p(0.9)" --top-k 4)
