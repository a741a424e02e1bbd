# The libraries that the tests, the viewer, the benchmarks and python/ need. The library itself needs none of them.

include("${CMAKE_CURRENT_LIST_DIR}/header_library.cmake")

if(LLMKIT_BUILD_TESTS)
  llmkit_header_library(doctest
    HEADER doctest/doctest.h
    PACKAGE doctest-dev
    URL https://raw.githubusercontent.com/doctest/doctest/v2.4.11/doctest/doctest.h
    SHA256 44faa038e9c3f9728efbda143748d01124ea0a27f4bf78f35a15d8fab2e039fb)
endif()

if(LLMKIT_BUILD_TESTS OR LLMKIT_BUILD_VIEWER OR LLMKIT_NEEDS_JSON)
  llmkit_header_library(nlohmann_json
    HEADER nlohmann/json.hpp
    PACKAGE nlohmann-json3-dev
    URL https://github.com/nlohmann/json/releases/download/v3.11.3/json.hpp
    SHA256 9bea4c8066ef4a1c206b2be5a36302f8926f7fdc6087af5d20b417d0cf103ea6)
endif()

if(LLMKIT_BUILD_TESTS OR LLMKIT_BUILD_VIEWER OR LLMKIT_BUILD_BENCHMARKS)
  llmkit_header_library(CLI11 HEADER CLI/CLI.hpp PACKAGE libcli11-dev)
endif()
