# Installs the headers, and the package that find_package(llmkit) reads.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(llmkit_package_dir "${CMAKE_INSTALL_DATADIR}/cmake/llmkit")

write_basic_package_version_file("${PROJECT_BINARY_DIR}/llmkit-config-version.cmake"
  COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)

install(DIRECTORY include/llmkit TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
install(TARGETS llmkit EXPORT llmkit-targets INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(EXPORT llmkit-targets NAMESPACE llmkit:: DESTINATION "${llmkit_package_dir}")
install(FILES cmake/llmkit-config.cmake cmake/use_toolkit.cmake "${PROJECT_BINARY_DIR}/llmkit-config-version.cmake"
  DESTINATION "${llmkit_package_dir}")
