# Enables the CUDA language for our own programs, for one architecture so that builds stay short.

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

# The first local GPU's architecture, else sm_90. CMake's own `native` is an error where there is no GPU.
function(llmkit_default_architecture result)
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
    OUTPUT_VARIABLE capabilities ERROR_QUIET TIMEOUT 30)
  set(${result} 90 PARENT_SCOPE)
  if(capabilities MATCHES "^([0-9]+)\\.([0-9])" AND CMAKE_MATCH_0 VERSION_GREATER_EQUAL 7.5)
    set(${result} ${CMAKE_MATCH_1}${CMAKE_MATCH_2} PARENT_SCOPE)
  endif()
endfunction()

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  llmkit_default_architecture(llmkit_architecture)
  set(CMAKE_CUDA_ARCHITECTURES ${llmkit_architecture} CACHE STRING "The GPU architectures to compile for")
endif()

enable_language(CUDA)
message(STATUS "llmkit: compiling for CUDA architecture ${CMAKE_CUDA_ARCHITECTURES}")
