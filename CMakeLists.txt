cmake_minimum_required(VERSION 3.25)

file(STRINGS include/llmkit/version.hpp llmkit_version REGEX "^#define LLMKIT_VERSION_")
list(TRANSFORM llmkit_version REPLACE ".* " "")
list(JOIN llmkit_version "." llmkit_version)
project(llmkit VERSION ${llmkit_version} LANGUAGES CXX
  DESCRIPTION "Samplers, expert routers and sparse indexing for CUDA and the CPU")

include(CMakeDependentOption)
cmake_dependent_option(LLMKIT_BUILD_TESTS "Build the tests" ON PROJECT_IS_TOP_LEVEL OFF)
cmake_dependent_option(LLMKIT_BUILD_EXAMPLES "Build the examples and the demo" ON PROJECT_IS_TOP_LEVEL OFF)
cmake_dependent_option(LLMKIT_BUILD_BENCHMARKS "Build the benchmarks" OFF PROJECT_IS_TOP_LEVEL OFF)
option(LLMKIT_BUILD_COMPILED "Build and install llmkit::compiled" OFF)
option(LLMKIT_BUILD_VIEWER "Build and install llmkit-view, as the tests always do" OFF)
option(LLMKIT_INSTALL "Install the headers and the CMake package" ${PROJECT_IS_TOP_LEVEL})

# Our own programs need the library too. Unless it was asked for, it is not installed, and tests may build it their way.
set(llmkit_needs_compiled OFF)
if(LLMKIT_BUILD_COMPILED OR LLMKIT_BUILD_TESTS OR LLMKIT_BUILD_EXAMPLES OR LLMKIT_BUILD_BENCHMARKS)
  set(llmkit_needs_compiled ON)
endif()

# The headers leave the choice of languages and flags to their users. Only what we compile needs them.
if(llmkit_needs_compiled OR LLMKIT_BUILD_VIEWER)
  if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
  endif()
  set(CMAKE_CXX_EXTENSIONS OFF)
  include(cmake/warnings.cmake)
  include(cmake/dependencies.cmake)
endif()
if(llmkit_needs_compiled)
  include(cmake/compiled.cmake)
  if(gpu IN_LIST LLMKIT_COMPILED_PLACES)
    include(cmake/enable_cuda.cmake)
  endif()
endif()

include(cmake/use_toolkit.cmake)
find_package(CUDAToolkit ${llmkit_oldest_cuda} QUIET)
if(NOT CUDAToolkit_FOUND)
  message(FATAL_ERROR "llmkit needs the headers of the CUDA Toolkit (${llmkit_oldest_cuda} or newer), even on the CPU, "
                      "and found none. Install the toolkit, or set CUDAToolkit_ROOT to its folder.")
endif()

add_library(llmkit INTERFACE)
add_library(llmkit::llmkit ALIAS llmkit)
target_include_directories(llmkit INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")
target_compile_features(llmkit INTERFACE cxx_std_20)
llmkit_use_toolkit(llmkit)

# The optional components add what their headers need.
foreach(component IN ITEMS io profile nccl)
  add_library(llmkit_${component} INTERFACE)
  add_library(llmkit::${component} ALIAS llmkit_${component})
  set_target_properties(llmkit_${component} PROPERTIES EXPORT_NAME ${component})
  target_link_libraries(llmkit_${component} INTERFACE llmkit)
endforeach()
if(NOT TARGET nlohmann_json::nlohmann_json)
  find_package(nlohmann_json QUIET)
endif()
# Not exported: it may be a parent project's own target. The installed package links it again.
target_link_libraries(llmkit_io INTERFACE "$<BUILD_INTERFACE:nlohmann_json::nlohmann_json>")
target_link_libraries(llmkit_profile INTERFACE ${CMAKE_DL_LIBS})  # for NVTX
include(cmake/find_nccl.cmake)
target_link_libraries(llmkit_nccl INTERFACE "$<BUILD_INTERFACE:NCCL::NCCL>")

if(llmkit_needs_compiled)
  add_subdirectory(src)
endif()

if(LLMKIT_INSTALL)
  include(cmake/install.cmake)
endif()

if(LLMKIT_BUILD_VIEWER OR LLMKIT_BUILD_TESTS)
  add_subdirectory(tools/view)
endif()
if(LLMKIT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(LLMKIT_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(LLMKIT_BUILD_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()
