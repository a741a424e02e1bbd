#include <iostream>

#include "backend/gpu_backend.hpp"
#include "support/checks.hpp"
#include "support/doctest_main.hpp"

namespace {
llmkit_test::backend* gpu = nullptr;  // not a static object, which might outlive the CUDA runtime
}  // namespace

llmkit_test::backend& llmkit_test::under_test() { return *gpu; }

int main(int argc, char** argv) {
  if (!llmkit_test::has_gpu()) {
    std::cerr << "skipped: there is no GPU\n";
    return llmkit_test::exit_skipped;
  }
  llmkit_test::gpu_backend backend;
  gpu = &backend;
  return llmkit_test::run_tests(argc, argv);
}
