#include <doctest/doctest.h>

#include <iostream>

#include "backend/gpu_backend.hpp"
#include "io/router_checks.hpp"
#include "io/sampler_checks.hpp"

namespace llmkit_test {

TEST_CASE("a model's sampler and every family's router run on the GPU, with lists of their own") {
  if (!has_gpu()) {
    std::cerr << "skipped: there is no GPU\n";
    return;
  }
  gpu_backend on;
  check_lists_of_sampler(on, [&](const auto&... arguments) { return lk::model_sampler(on.place(), arguments...); });
  const auto make_router = [&](const auto&... arguments) { return lk::model_router(on.place(), arguments...); };
  check_every_router(on, make_router);
  check_tensors_of_router(on, make_router);
}

}  // namespace llmkit_test
