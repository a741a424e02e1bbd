// A sticky error ends all work with CUDA in its process, so this test is a program of its own.
#include <doctest/doctest.h>

#include <cstddef>
#include <iostream>
#include <llmkit/routing.hpp>
#include <llmkit/stages/truncation.hpp>
#include <span>

#include "backend/gpu_backend.hpp"
#include "support/cuda_failure.hpp"
#include "support/doctest_main.hpp"

namespace llmkit_test {
namespace {

__global__ void go_wrong() { __trap(); }

}  // namespace

TEST_CASE("another kernel's sticky error is reported by every call, and the gpu can still go") {
  constexpr std::size_t experts = 8;
  int* counts = nullptr;
  float* bias = nullptr;
  REQUIRE(cudaMallocManaged(&counts, experts * sizeof(int)) == cudaSuccess);
  REQUIRE(cudaMallocManaged(&bias, experts * sizeof(float)) == cudaSuccess);
  llmkit::gpu on{cudaStreamPerThread};
  const auto launch = [&] { llmkit::update_bias(on, std::span(counts, experts), 0.1f, bias); };
  on.reserve(llmkit::top_k(50), 1, 100'000);
  launch();

  go_wrong<<<1, 1, 0, on.stream()>>>();
  const cudaError_t sticky = cudaStreamSynchronize(on.stream());
  REQUIRE(sticky != cudaSuccess);
  check_cuda_failure(sticky, "failed", launch);
  check_cuda_failure(sticky, "failed", [&] { on.reserve(llmkit::top_k(50), 256, 100'000); });
  check_cuda_failure(sticky, "failed", launch);
}

}  // namespace llmkit_test

int main(int argc, char** argv) {
  if (!llmkit_test::has_gpu()) {
    std::cerr << "skipped: there is no GPU\n";
    return llmkit_test::exit_skipped;
  }
  return llmkit_test::run_tests(argc, argv);
}
