# A user's project. .ci/try-consumers copies it out of the checkout and builds it once for each way to get llmkit.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

if(WAY STREQUAL "find_package")
  find_package(llmkit 0.1 REQUIRED COMPONENTS ${COMPONENTS})
elseif(WAY STREQUAL "FetchContent")
  include(FetchContent)
  FetchContent_Declare(llmkit GIT_REPOSITORY "${LLMKIT_URL}" GIT_TAG "${LLMKIT_COMMIT}")
  FetchContent_MakeAvailable(llmkit)
else()
  # As a project that has its own copy of nlohmann/json, and installs llmkit but not that.
  add_library(own_json INTERFACE)
  add_library(nlohmann_json::nlohmann_json ALIAS own_json)
  set(LLMKIT_INSTALL ON)
  add_subdirectory("${LLMKIT_CHECKOUT}" llmkit)
endif()

get_property(languages GLOBAL PROPERTY ENABLED_LANGUAGES)
if("CUDA" IN_LIST languages AND NOT LLMKIT_BUILD_COMPILED)
  message(FATAL_ERROR "llmkit enabled CUDA in a project that did not ask for it")
endif()

add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE llmkit::llmkit)

if(WITH_CUDA)
  enable_language(CUDA)
  target_sources(consumer PRIVATE from_cuda.cu)
  target_compile_definitions(consumer PRIVATE WITH_CUDA)
endif()

if(TARGET llmkit::compiled)
  add_executable(compiled compiled.cpp)
  target_link_libraries(compiled PRIVATE llmkit::compiled)
endif()

if("nccl" IN_LIST COMPONENTS)
  add_executable(with_nccl nccl.cpp)
  target_link_libraries(with_nccl PRIVATE llmkit::nccl)
endif()

if("io" IN_LIST COMPONENTS)
  add_executable(components components.cpp)
  target_link_libraries(components PRIVATE llmkit::io llmkit::profile)
endif()

if(QUICK_START)
  enable_language(CUDA)
  add_executable(quick_start 01_quick_start.cu)
  target_link_libraries(quick_start PRIVATE llmkit::llmkit)
endif()
