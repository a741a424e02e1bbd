# Tests of what compiles and what does not. They call the compilers directly: several builds cannot share one folder,
# and a check of the syntax alone takes half as long.

set(library "${PROJECT_SOURCE_DIR}/include")
set(check_syntax "${CMAKE_CXX_COMPILER}" -std=c++20 -fsyntax-only -x c++ "-I${library}")
foreach(dir IN LISTS CUDAToolkit_INCLUDE_DIRS)
  list(APPEND check_syntax "-I${dir}/cccl" "-I${dir}")
endforeach()

file(GLOB_RECURSE headers CONFIGURE_DEPENDS "${library}/*.hpp")
add_test(NAME compile.each_header_alone COMMAND ${check_syntax} -w ${headers})

function(llmkit_expect_error name expected)
  add_test(NAME compile.${name}
    COMMAND "${CMAKE_COMMAND}" "-DEXPECTED=${expected}" -P "${CMAKE_CURRENT_SOURCE_DIR}/expect_error.cmake" -- ${ARGN})
endfunction()

function(llmkit_expect_diagnosis stage expected)
  llmkit_expect_error(${stage} "error: [^\n]*${expected}"
    ${check_syntax} -DSTAGE=${stage} "${CMAKE_CURRENT_SOURCE_DIR}/faulty_stages.cpp")
endfunction()

llmkit_expect_diagnosis(no_stage "a stage needs")
llmkit_expect_diagnosis(off_without_row "`off` must be")
llmkit_expect_diagnosis(check_not_const "`check` must be")
llmkit_expect_diagnosis(bind_not_const "`bind` must be")
llmkit_expect_diagnosis(keeps_order_not_static "`keeps_order` must be static")
llmkit_expect_diagnosis(keeps_order_outside_bound "belong to what `bind` returns")

set(one_call ${check_syntax} "${CMAKE_CURRENT_SOURCE_DIR}/one_call.cpp")
llmkit_expect_error(cpu_with_fast_math "error: [^\n]*without -ffast-math" ${one_call} -DPLACE=cpu -ffast-math)
llmkit_expect_error(gpu_without_nvcc "error: [^\n]*must be compiled by nvcc" ${one_call} -DPLACE=gpu)

# nvcc says nothing of a host call in a system header, which is how an installed llmkit is included.
set(nvcc "${CMAKE_CUDA_COMPILER}" -std=c++20 --ptx "${CMAKE_CURRENT_SOURCE_DIR}/host_only_members.cu")
if(CMAKE_CUDA_HOST_COMPILER)
  list(APPEND nvcc -ccbin "${CMAKE_CUDA_HOST_COMPILER}")
endif()
foreach(stage IN ITEMS host_only_map host_only_rule host_only_off host_only_bind)
  set(expected "error: [^\n]*${stage}[^\n]*stage_members_need_LLMKIT_HOST_DEVICE")
  llmkit_expect_error(${stage} "${expected}" ${nvcc} -DSTAGE=${stage} -I "${library}")
  llmkit_expect_error(${stage}_as_system "${expected}" ${nvcc} -DSTAGE=${stage} -isystem "${library}")
endforeach()

get_directory_property(tests TESTS)
set_tests_properties(${tests} PROPERTIES LABELS compile)
