# Gets a header-only library without root, and without writing outside the build folder.

# Unpacks the Debian or Ubuntu `package` into `root`. Does nothing where that is not possible.
function(llmkit_unpack_distribution_package package root)
  find_program(LLMKIT_APT_GET apt-get)
  if(NOT LLMKIT_APT_GET)
    return()
  endif()
  message(STATUS "llmkit: trying the distribution's package ${package}")

  # Package lists of our own: the system's may be empty or stale, and only root can refresh them.
  set(lists "${PROJECT_BINARY_DIR}/_deps/apt-lists")
  set(apt "${LLMKIT_APT_GET}" -o "Dir::State::Lists=${lists}" -o "Dir::Cache=${lists}/cache" -o Acquire::Retries=0)
  file(MAKE_DIRECTORY "${lists}/partial" "${root}")
  execute_process(COMMAND ${apt} update OUTPUT_QUIET ERROR_QUIET TIMEOUT 120)
  execute_process(COMMAND ${apt} download ${package} WORKING_DIRECTORY "${root}" OUTPUT_QUIET ERROR_QUIET TIMEOUT 120)

  file(GLOB archive "${root}/${package}_*.deb")
  if(archive)
    execute_process(COMMAND dpkg-deb --extract "${archive}" "${root}")
    file(REMOVE "${archive}")
  endif()
endfunction()

# Downloads `url` to `path`. Does nothing if it cannot be reached.
function(llmkit_download url sha256 path)
  message(STATUS "llmkit: trying ${url}")
  file(DOWNLOAD "${url}" "${path}.part" STATUS status TLS_VERIFY ON INACTIVITY_TIMEOUT 60)
  if(status MATCHES "^0;")
    file(SHA256 "${path}.part" actual)
    if(NOT actual STREQUAL sha256)
      message(FATAL_ERROR "${url} has SHA-256 ${actual}, not the expected ${sha256}.")
    endif()
    file(RENAME "${path}.part" "${path}")
  endif()
endfunction()

# Defines the target `name::name` from the first of these that has HEADER: the cache variable `<NAME>_INCLUDE_DIR`,
# CMAKE_PREFIX_PATH and the system's folders, the distribution's PACKAGE, the single header at URL, if given.
function(llmkit_header_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "HEADER;PACKAGE;URL;SHA256" "")
  string(TOUPPER "${name}_INCLUDE_DIR" variable)
  find_path(${variable} "${arg_HEADER}" DOC "The folder that holds ${arg_HEADER}")

  if(NOT ${variable})
    set(root "${PROJECT_BINARY_DIR}/_deps/${name}")
    set(header "${root}/usr/include/${arg_HEADER}")
    if(NOT EXISTS "${header}")
      llmkit_unpack_distribution_package(${arg_PACKAGE} "${root}")
    endif()
    if(NOT EXISTS "${header}" AND arg_URL)
      llmkit_download("${arg_URL}" ${arg_SHA256} "${header}")
    endif()
    if(EXISTS "${header}")
      set_property(CACHE ${variable} PROPERTY VALUE "${root}/usr/include")
    endif()
  endif()

  if(NOT EXISTS "${${variable}}/${arg_HEADER}")
    message(FATAL_ERROR "${arg_HEADER} was not found (${variable} is ${${variable}}). Install "
                        "${arg_PACKAGE}, or pass -D${variable}=<the folder that holds it>.")
  endif()
  add_library(${name}::${name} INTERFACE IMPORTED)
  target_include_directories(${name}::${name} INTERFACE "${${variable}}")
endfunction()
