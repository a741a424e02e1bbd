# Read by find_package(llmkit). Defines llmkit::llmkit.

include(CMakeFindDependencyMacro)
find_dependency(CUDAToolkit 13)

if(NOT TARGET llmkit::llmkit)
  include("${CMAKE_CURRENT_LIST_DIR}/llmkit-targets.cmake")
  include("${CMAKE_CURRENT_LIST_DIR}/use_toolkit.cmake")
  llmkit_use_toolkit(llmkit::llmkit)
endif()
