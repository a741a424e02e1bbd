#include <cuda_runtime_api.h>

#include <iostream>

#include "support/doctest_main.hpp"

namespace llmkit_test {
const char* last_argument = nullptr;
}  // namespace llmkit_test

int main(int argc, char** argv) {
  if (int count = 0; cudaGetDeviceCount(&count) != cudaSuccess || count == 0) {
    std::cerr << "skipped: there is no GPU\n";
    return 77;
  }
  llmkit_test::last_argument = argv[argc - 1];
  return llmkit_test::run_tests(argc, argv);
}
