# The extension module of llmkit_torch. pip runs this; build_backend.py chooses the toolkit and the architectures.
cmake_minimum_required(VERSION 3.26)
project(llmkit_torch LANGUAGES CXX)

option(LLMKIT_TORCH_CUDA "Build the CUDA kernels" ON)
option(LLMKIT_TORCH_QUICK "Compile quickly, to slow code" OFF)
option(LLMKIT_TORCH_BENCHMARK "Also build the C++ side of benchmarks/operations.py" OFF)

get_filename_component(llmkit_root "${PROJECT_SOURCE_DIR}/.." ABSOLUTE)
if(NOT EXISTS "${llmkit_root}/cmake/compiled.cmake")
  message(FATAL_ERROR "llmkit_torch is built from the folder python in a checkout of llmkit, and not from a copy of it.")
endif()

set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
foreach(language IN ITEMS CXX CUDA)
  set(CMAKE_${language}_VISIBILITY_PRESET hidden)
endforeach()
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

set(LLMKIT_BUILD_COMPILED ON)
set(LLMKIT_COMPILED_PLACES cpu)
if(LLMKIT_TORCH_CUDA)
  list(APPEND LLMKIT_COMPILED_PLACES gpu)
  include("${llmkit_root}/cmake/enable_cuda.cmake")
  if(LLMKIT_TORCH_QUICK)
    llmkit_skip_kernel_optimization()
  endif()
  add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:-Xfatbin=-compress-all;--compress-mode=size>")
else()
  message(WARNING "llmkit_torch is being built WITHOUT CUDA, and will refuse CUDA tensors.")
endif()
if(LLMKIT_TORCH_QUICK)
  set(CMAKE_CXX_FLAGS_RELEASE -O0)
endif()

block()
  set(LLMKIT_NEEDS_JSON ON)
  include("${llmkit_root}/cmake/dependencies.cmake")
endblock()
add_subdirectory("${llmkit_root}" llmkit)

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.SABIModule)
Python_add_library(_native MODULE USE_SABI 3.10 WITH_SOABI
  csrc/bridge/call.cpp
  csrc/bridge/chain.cpp
  csrc/bridge/forms.cpp
  csrc/bridge/parsed_text.cpp
  csrc/bridge/tensor.cpp
  csrc/bridge/torch.cpp
  csrc/module.cpp
  csrc/operations/chains.cpp
  csrc/operations/decoding.cpp
  csrc/operations/head.cpp
  csrc/operations/matching.cpp
  csrc/operations/models.cpp
  csrc/operations/rejection.cpp
  csrc/operations/routers.cpp
  csrc/operations/routing.cpp
  csrc/operations/sampling.cpp
  csrc/operations/sharding.cpp
  csrc/operations/sparse.cpp
  csrc/operations/stop_strings.cpp)

# The kernels that llmkit::compiled lacks. They are slow to compile, so each group gets a file for each place.
function(add_kernels name header instances)
  foreach(place IN LISTS LLMKIT_COMPILED_PLACES)
    set(path "${PROJECT_BINARY_DIR}/kernels/${name}_on_${place}${extension_for_${place}}")
    string(REPLACE On "lk::${place}" text "${instances}")
    file(CONFIGURE OUTPUT "${path}" CONTENT "#include \"sources/${header}\"\nnamespace llmkit_torch {\n${text};\n}\n")
    target_sources(_native PRIVATE "${path}")
  endforeach()
endfunction()
set(extension_for_cpu .cpp)
set(extension_for_gpu .cu)
add_kernels(head head_kernels.hpp "LLMKIT_HEADS(On)")
add_kernels(sharded_float32 shard_kernels.hpp "LLMKIT_SHARDED_FLOATS(On)")
add_kernels(sharded_float16 shard_kernels.hpp "LLMKIT_SHARDED_HALVES(On, __half)")
add_kernels(sharded_bfloat16 shard_kernels.hpp "LLMKIT_SHARDED_HALVES(On, __nv_bfloat16)")

target_include_directories(_native PRIVATE csrc)
target_compile_definitions(_native PRIVATE LLMKIT_TORCH_CUDA=$<BOOL:${LLMKIT_TORCH_CUDA}>)
target_link_libraries(_native PRIVATE llmkit::compiled llmkit::io llmkit_warnings ${CMAKE_DL_LIBS})
# The static CUDA runtime must not stand in for PyTorch's, nor that one for it.
target_link_options(_native PRIVATE LINKER:--exclude-libs,ALL)
install(TARGETS _native DESTINATION llmkit_torch)

if(LLMKIT_TORCH_BENCHMARK)
  add_library(lent_scratch MODULE benchmarks/lent_scratch.cpp)
  target_link_libraries(lent_scratch PRIVATE llmkit::compiled llmkit_warnings)
  target_link_options(lent_scratch PRIVATE LINKER:--exclude-libs,ALL)
endif()
