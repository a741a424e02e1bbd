# The fuzz targets, replayed on their seeds by the usual compiler. The script `run` fuzzes them.

add_library(llmkit_fuzz_replay OBJECT replay.cpp)
target_link_libraries(llmkit_fuzz_replay PUBLIC llmkit_test_options nlohmann_json::nlohmann_json)
target_include_directories(llmkit_fuzz_replay PUBLIC "${PROJECT_SOURCE_DIR}/examples/demo")
target_compile_options(llmkit_fuzz_replay PUBLIC -O0)

foreach(target IN ITEMS chain_text json_text model_files npy_file profile_file safetensors_file)
  add_executable(llmkit-replay-${target} ${target}.cpp)
  target_link_libraries(llmkit-replay-${target} PRIVATE llmkit_fuzz_replay)
  add_test(NAME fuzz.${target} COMMAND llmkit-replay-${target} "${CMAKE_CURRENT_SOURCE_DIR}/seeds/${target}")
  set_tests_properties(fuzz.${target} PROPERTIES LABELS fuzz TIMEOUT 600)
endforeach()
target_link_libraries(llmkit-replay-profile_file PRIVATE llmkit_view)
