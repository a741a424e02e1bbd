#include <doctest/doctest.h>

#include <iostream>

#include "backend/gpu_backend.hpp"
#include "io/sampler_checks.hpp"

namespace llmkit_test {

TEST_CASE("a model's sampler owns its lists on the GPU") {
  if (!has_gpu()) {
    std::cerr << "skipped: there is no GPU\n";
    return;
  }
  gpu_backend on;
  check_lists_of_sampler(on, [&](const auto&... arguments) { return lk::model_sampler(on.place(), arguments...); });
}

}  // namespace llmkit_test
