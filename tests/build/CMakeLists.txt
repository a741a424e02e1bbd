# Tests of what compiles and what does not.

add_subdirectory(docs)

set(headers_alone ${python} "${CMAKE_CURRENT_SOURCE_DIR}/headers_alone.py")
add_test(NAME compile.each_header_alone
  COMMAND ${headers_alone} "${library}" "--cxx=${cxx};-w;-idirafter;${NLOHMANN_JSON_INCLUDE_DIR}"
    "--without=nccl.hpp;nccl_exchange.hpp") # NCCL is optional; distributed/ compiles these
set_tests_properties(compile.each_header_alone PROPERTIES COST 100)

# Four headers include libcu++, so it is precompiled. A fifth must not get it from there.
set(lacks_include "${CMAKE_CURRENT_BINARY_DIR}/lacks_include")
foreach(name IN ITEMS a b c d)
  file(WRITE "${lacks_include}/llmkit/${name}.hpp" "#include <cuda/std/span>\n")
endforeach()
file(WRITE "${lacks_include}/llmkit/e.hpp" "cuda::std::span<int> ids;\n")
add_test(NAME compile.header_without_its_include COMMAND ${headers_alone} "${lacks_include}" "--cxx=${cxx}")
set_tests_properties(compile.header_without_its_include PROPERTIES PASS_REGULAR_EXPRESSION "e\\.hpp:1:[0-9]+: error")
set_tests_properties(compile.each_header_alone compile.header_without_its_include PROPERTIES SKIP_RETURN_CODE 77)

add_test(NAME compile.only_io_needs_json
  COMMAND ${check_syntax} -w -M "${library}/llmkit/llmkit.hpp" "${library}/llmkit/profile.hpp")
set_tests_properties(compile.only_io_needs_json PROPERTIES FAIL_REGULAR_EXPRESSION "nlohmann/")

set(check_layers -P "${CMAKE_CURRENT_SOURCE_DIR}/layers.cmake")
add_test(NAME compile.layers COMMAND "${CMAKE_COMMAND}" "-DLIBRARY=${library}/llmkit" ${check_layers})

function(llmkit_expect_one_error_in_cxx17 name)
  list(TRANSFORM ARGN REPLACE "^-std=c\\+\\+20$" -std=c++17 OUTPUT_VARIABLE compiler)
  add_test(NAME compile.${name} COMMAND "${CMAKE_COMMAND}" "-DLIBRARY=${library}" "-DCOMPILER=${compiler}"
    -P "${CMAKE_CURRENT_SOURCE_DIR}/one_error.cmake")
endfunction()

llmkit_expect_one_error_in_cxx17(cxx17 ${check_syntax})
llmkit_expect_one_error_in_cxx17(cxx17_with_nvcc ${nvcc} -x cu)

function(llmkit_expect_error name expected)
  add_test(NAME compile.${name}
    COMMAND "${CMAKE_COMMAND}" "-DEXPECTED=${expected}" -P "${CMAKE_CURRENT_SOURCE_DIR}/expect_error.cmake" -- ${ARGN})
endfunction()

set(wrong_layers "${CMAKE_CURRENT_BINARY_DIR}/wrong_layers")
file(WRITE "${wrong_layers}/engine/wide/walk.hpp" "#include <llmkit/core/chain.hpp>\n#include <llmkit/stages/xtc.hpp>\n")
llmkit_expect_error(stage_in_engine "engine/wide/walk.hpp may not #include <llmkit/stages/"
  "${CMAKE_COMMAND}" "-DLIBRARY=${wrong_layers}" ${check_layers})

file(WRITE "${wrong_layers}/engine/narrow/row.hpp" "#include <llmkit/engine/wide/row.hpp>\n")
llmkit_expect_error(engine_in_engine "engine/narrow/row.hpp may not #include <llmkit/engine/wide/"
  "${CMAKE_COMMAND}" "-DLIBRARY=${wrong_layers}" ${check_layers})

add_test(NAME compile.places_need_no_engine
  COMMAND ${check_syntax} -w -M "${library}/llmkit/runtime/cpu.hpp" "${library}/llmkit/runtime/gpu.hpp")
set_tests_properties(compile.places_need_no_engine PROPERTIES FAIL_REGULAR_EXPRESSION "llmkit/(engine|kernels)/")

# kernel_count.cu, with the remaining arguments, must compile to `count` kernels.
function(llmkit_expect_kernels name count)
  add_test(NAME compile.${name} COMMAND sh -c [[test "$("$@" -o /dev/stdout | grep -c '\.entry ')" = "$0"]] ${count}
    ${nvcc} "-I${library}" "${CMAKE_CURRENT_SOURCE_DIR}/kernel_count.cu" ${ARGN})
endfunction()

llmkit_expect_kernels(one_kernel_for_a_set_of_stages 1 -DSAME_STAGES)
llmkit_expect_kernels(one_kernel_for_a_known_width 1 -DKNOWN_WIDTH)
llmkit_expect_kernels(only_the_router_beside_the_library 1 -DSAME_STAGES -DKNOWN_WIDTH -DLLMKIT_COMPILED=0xffffffffffff)

function(llmkit_expect_diagnosis stage expected)
  llmkit_expect_error(${stage} "error: [^\n]*${expected}"
    ${check_syntax} -DSTAGE=${stage} "${CMAKE_CURRENT_SOURCE_DIR}/faulty_stages.cpp")
endfunction()

llmkit_expect_diagnosis(no_stage "a stage needs")
llmkit_expect_diagnosis(cut_not_const "`cut` must be const")
llmkit_expect_diagnosis(call_without_coord "a stage's call must be")
llmkit_expect_diagnosis(off_without_row "`off` must be")
llmkit_expect_diagnosis(mask_of_ids "`mask` must be")
llmkit_expect_diagnosis(adapt_without_stats "`adapt` must be")
llmkit_expect_diagnosis(after_draw_not_const "`after_draw` must be")
llmkit_expect_diagnosis(check_not_const "`check` must be")
llmkit_expect_diagnosis(bind_not_const "`bind` must be")
llmkit_expect_diagnosis(keeps_order_not_static "`keeps_order` must be static")
llmkit_expect_diagnosis(only_counts_not_static "`only_counts` must be static")
llmkit_expect_diagnosis(needs_not_static "`needs` must be static")
llmkit_expect_diagnosis(not_trivially_copyable "must be trivially copyable")
llmkit_expect_diagnosis(spares_without_head "`spares` must be")
llmkit_expect_diagnosis(mask_and_map "is no map or other rule")
llmkit_expect_diagnosis(mask_that_learns "`after_draw` belongs to")
llmkit_expect_diagnosis(keeps_order_outside_bound "belong to what `bind` returns")
llmkit_expect_diagnosis(bound_too_large "must fit 32 bytes")
llmkit_expect_diagnosis(check_inside_bound "has no `check`")
llmkit_expect_diagnosis(adapted_too_large "`adapt` returns must be")
llmkit_expect_diagnosis(adapted_to_a_mask "`adapt` returns must be")
llmkit_expect_diagnosis(tally_without_touches "needs `auto touches")
llmkit_expect_diagnosis(touches_without_tally "needs `float operator")
llmkit_expect_diagnosis(touches_without_limit "needs `max_touches")
llmkit_expect_diagnosis(touches_a_plain_list "return a source")
llmkit_expect_diagnosis(call_for_others_not_const "call must be const")
llmkit_expect_diagnosis(touches_in_order "cannot promise `keeps_order`")
llmkit_expect_diagnosis(source_too_large "fit 64 bytes")
llmkit_expect_error(own_stage_in_dynamic_chain "error: [^\n]*built-in stages only"
  ${check_syntax} -DIN_DYNAMIC_CHAIN "${CMAKE_CURRENT_SOURCE_DIR}/faulty_stages.cpp")

set(one_call ${check_syntax} "${CMAKE_CURRENT_SOURCE_DIR}/one_call.cpp")
llmkit_expect_error(cpu_with_fast_math "error: [^\n]*without -ffast-math" ${one_call} -DPLACE=cpu -ffast-math)
llmkit_expect_error(gpu_without_nvcc "error: [^\n]*must be compiled by nvcc" ${one_call} -DPLACE=gpu)

set(users_globals ${check_syntax} -Wshadow -Werror -idirafter "${NLOHMANN_JSON_INCLUDE_DIR}"
  "${CMAKE_CURRENT_SOURCE_DIR}/users_globals.cpp")
add_test(NAME compile.users_globals COMMAND ${users_globals})
llmkit_expect_error(users_own_shadow "users_globals.cpp:[^\n]*shadow" ${users_globals} -DOWN_SHADOW)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU) # clang finds nothing there
  llmkit_expect_error(our_builds_keep_wshadow "llmkit/[^\n]*shadow" ${users_globals} -DLLMKIT_DETAIL_KEEP_WARNINGS)
endif()

set(route_storage ${nvcc} "-I${library}" "${CMAKE_CURRENT_SOURCE_DIR}/route_storage.cu")
add_test(NAME compile.most_experts_in_a_warp COMMAND ${route_storage} -DEXPERTS=2048)
llmkit_expect_error(too_many_experts_in_a_warp "among 1 to 2048 experts" ${route_storage} -DEXPERTS=2049)

# nvcc says nothing of a host call in a system header, which is how an installed llmkit is included.
list(APPEND nvcc "${CMAKE_CURRENT_SOURCE_DIR}/host_only_members.cu")
set(in_the_check "[^\n]*stage_members_need_LLMKIT_HOST_DEVICE")
foreach(member IN ITEMS map rule off bind mask adapt adapted after_draw spares touches source tally)
  set(stage host_only_${member})
  llmkit_expect_error(${stage} "error: [^\n]*${stage}${in_the_check}" ${nvcc} -DSTAGE=${stage} -isystem "${library}")
endforeach()
set(expected "error: [^\n]*host_only_map${in_the_check}")
llmkit_expect_error(host_only_map_not_as_system "${expected}" ${nvcc} -DSTAGE=host_only_map -I "${library}")
llmkit_expect_error(host_only_map_in_kernel "${expected}" ${nvcc} -DIN_KERNEL=host_only_map -isystem "${library}")

get_directory_property(tests TESTS)
set_tests_properties(${tests} PROPERTIES LABELS compile)
