# Enables the CUDA language for what we compile, for one architecture so that builds stay short.

if(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
  find_program(CMAKE_CUDA_COMPILER nvcc
    HINTS ${CUDAToolkit_ROOT} ENV CUDAToolkit_ROOT
    PATHS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda
    PATH_SUFFIXES bin)
  if(NOT CMAKE_CUDA_COMPILER)
    message(FATAL_ERROR "The CUDA Toolkit is missing: nvcc was not found. llmkit builds without a GPU, but not without "
                        "the toolkit. Install it from https://developer.nvidia.com/cuda-downloads, or set CUDACXX to "
                        "the path of nvcc.")
  endif()
endif()

# The first local GPU's architecture, or nothing. CMake's own `native` is an error where there is no GPU.
function(llmkit_local_architecture result)
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
    OUTPUT_VARIABLE capabilities ERROR_QUIET TIMEOUT 30)
  set(${result} "" PARENT_SCOPE)
  if(capabilities MATCHES "^([0-9]+)\\.([0-9])" AND CMAKE_MATCH_0 VERSION_GREATER_EQUAL 7.5)
    set(${result} ${CMAKE_MATCH_1}${CMAKE_MATCH_2} PARENT_SCOPE)
  endif()
endfunction()

# Neither default is cached, so that a build folder follows a GPU that is found or named later.
set(llmkit_has_target ON)
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  llmkit_local_architecture(CMAKE_CUDA_ARCHITECTURES)
  if(NOT CMAKE_CUDA_ARCHITECTURES)
    set(llmkit_has_target OFF)
    set(CMAKE_CUDA_ARCHITECTURES 90)
  endif()
endif()
if(NOT DEFINED LLMKIT_OPTIMIZE_TEST_KERNELS)
  set(LLMKIT_OPTIMIZE_TEST_KERNELS ${llmkit_has_target}) # without a GPU those tests are skipped
endif()

enable_language(CUDA)
message(STATUS "llmkit: compiling for CUDA architecture ${CMAKE_CUDA_ARCHITECTURES}")
if(LLMKIT_BUILD_TESTS AND NOT LLMKIT_OPTIMIZE_TEST_KERNELS)
  message(STATUS "llmkit: the kernels of the tests and examples are not optimised (LLMKIT_OPTIMIZE_TEST_KERNELS)")
endif()

# Compiles the kernels of this folder's later targets only as far as plain PTX, in a fraction of the time. The host code
# that launches them is not optimised either.
macro(llmkit_skip_kernel_optimization)
  set(llmkit_skips_kernel_optimization ON)
  string(REPLACE -O3 -O0 CMAKE_CUDA_FLAGS_RELEASE "${CMAKE_CUDA_FLAGS_RELEASE}")
  list(TRANSFORM CMAKE_CUDA_ARCHITECTURES REPLACE "^([0-9]+[a-z]?)(-real)?$" "\\1-virtual")
  if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
    add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:-Ofc=max>")
  endif()
endmacro()
