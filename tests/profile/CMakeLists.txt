# Profilers, the benchmarks' reports, and the viewer, which runs inside the test program.

set(profile_tests bad_profiles_test.cpp benchmark_report_test.cpp exports_test.cpp filters_test.cpp metrics_test.cpp
  names_test.cpp on_gpu_test.cpp random_profiles_test.cpp recording_test.cpp)
set(benchmarks "${PROJECT_SOURCE_DIR}/benchmarks")
add_executable(llmkit-test-profile
  viewing.cpp spin.cu "${benchmarks}/report.cpp" "${benchmarks}/results.cpp" ${profile_tests})
target_include_directories(llmkit-test-profile PRIVATE "${benchmarks}")
target_link_libraries(llmkit-test-profile PRIVATE
  llmkit_test_plain_main llmkit_view nlohmann_json::nlohmann_json CUDA::cudart_static)
target_compile_options(llmkit-test-profile PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:-O0>")

llmkit_add_tests(profile llmkit-test-profile ${profile_tests})
set_tests_properties(profile.on_gpu PROPERTIES SKIP_REGULAR_EXPRESSION "skipped: there is no GPU")

add_test(NAME profile.redirected_output COMMAND sh -c
  [[(echo before; "$0" -m count -d 1 --csv /dev/stdout "$1"; echo after) >redirected.log && tr -d '\r' <redirected.log]]
  $<TARGET_FILE:llmkit-view> "${CMAKE_CURRENT_SOURCE_DIR}/format_1.hatchet")
set_tests_properties(profile.redirected_output PROPERTIES LABELS profile
  PASS_REGULAR_EXPRESSION "^before\nid,[^\n]*\n0,,0,.ROOT.,200\nafter\n$")

# Saved on an H100 by example 16. It stays as it is, so that every later viewer must read it.
add_test(NAME profile.format_1 COMMAND llmkit-view -m calls,bytes "${CMAKE_CURRENT_SOURCE_DIR}/format_1.hatchet")
set_tests_properties(profile.format_1 PROPERTIES LABELS profile
  PASS_REGULAR_EXPRESSION "100.000  26266828800.000  └─ decode step\n.*100.000  13133414400.000     └─ sample\n$")

add_subdirectory(peers)
