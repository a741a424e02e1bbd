# Installs the headers and the package that find_package(llmkit) reads, and lets CPack put both into an archive.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(llmkit_package_dir "${CMAKE_INSTALL_DATADIR}/cmake/llmkit")

set(llmkit_components io profile nccl)
set(llmkit_portability ARCH_INDEPENDENT)
if(LLMKIT_BUILD_COMPILED)
  list(APPEND llmkit_components compiled)
  set(llmkit_portability "")
endif()

write_basic_package_version_file("${PROJECT_BINARY_DIR}/llmkit-config-version.cmake"
  COMPATIBILITY AnyNewerVersion ${llmkit_portability})

install(DIRECTORY include/llmkit TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
install(TARGETS llmkit EXPORT llmkit-targets INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(EXPORT llmkit-targets NAMESPACE llmkit:: DESTINATION "${llmkit_package_dir}")
foreach(component IN LISTS llmkit_components)
  install(TARGETS llmkit_${component} EXPORT llmkit-${component}-targets)
  install(EXPORT llmkit-${component}-targets NAMESPACE llmkit:: DESTINATION "${llmkit_package_dir}")
endforeach()
install(FILES cmake/llmkit-config.cmake cmake/use_toolkit.cmake cmake/find_nccl.cmake
  "${PROJECT_BINARY_DIR}/llmkit-config-version.cmake" DESTINATION "${llmkit_package_dir}")

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_SOURCE_GENERATOR TGZ)
  set(CPACK_SOURCE_IGNORE_FILES "/\\\\.git/" "^${PROJECT_SOURCE_DIR}/build/" "/results/")
  if(NOT LLMKIT_BUILD_VIEWER AND NOT LLMKIT_BUILD_TESTS AND NOT LLMKIT_BUILD_COMPILED)  # headers serve any system
    set(CPACK_PACKAGE_FILE_NAME llmkit-${PROJECT_VERSION})
  endif()
  include(CPack)
endif()
