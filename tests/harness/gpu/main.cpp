#include <iostream>
#include <memory>

#include "backend/gpu_backend.hpp"
#include "support/checks.hpp"
#include "support/doctest_main.hpp"

namespace {
llmkit_test::backend* gpu = nullptr;  // not a static object, which might outlive the CUDA runtime
}  // namespace

llmkit_test::backend& llmkit_test::under_test() { return *gpu; }

std::unique_ptr<llmkit_test::backend> llmkit_test::fresh_backend() {
#if defined(LLMKIT_TEST_FAST_MATH)
  return std::make_unique<gpu_backend>(/*has_fast_math=*/true);
#else
  return std::make_unique<gpu_backend>();
#endif
}

int main(int argc, char** argv) {
  if (!llmkit_test::has_gpu()) {
    std::cerr << "skipped: there is no GPU\n";
    return llmkit_test::exit_skipped;
  }
  const auto backend = llmkit_test::fresh_backend();
  gpu = backend.get();
  return llmkit_test::run_tests(argc, argv);
}
