// Profiles a few decode steps. Then run `llmkit-view decode.hatchet`.
#include <cuda_runtime.h>
#include <thrust/device_vector.h>

#include <cstdio>
#include <llmkit/profile.hpp>
#include <llmkit/sampling.hpp>
namespace lk = llmkit;

/// Stands for a model: scopes time any work on the stream.
__global__ void write_logits(float* logits, int count, int step) {
  const int i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if (i < count) logits[i] = 8 * __sinf(static_cast<float>((i + step) % 7919));
}

int main(int argc, char** argv) {
  if (int devices = 0; cudaGetDeviceCount(&devices) != cudaSuccess || devices == 0) {
    std::puts("This example needs a GPU. With lk::cpu, a profiler reads the CPU's clock.");
    return 77;
  }
  constexpr int batch = 256;
  constexpr int vocab = 128256;
  constexpr int count = batch * vocab;
  thrust::device_vector<float> logits(count);
  thrust::device_vector<int> tokens(batch);
  float* const scores = logits.data().get();

  lk::gpu on;
  const auto chain = lk::temperature(0.8f) | lk::top_k(50) | lk::top_p(0.9f);
  const auto run_model = [&](int step) {
    write_logits<<<(count + 255) / 256, 256, 0, on.stream()>>>(scores, count, step);
  };
  const auto draw = [&](int step) {
    lk::sample(on, chain, lk::rows(scores, batch, vocab), lk::rng{.seed = 42, .step = step}, tokens.data().get());
  };
  run_model(0);  // the first call of a kernel also loads it
  draw(0);

  lk::profiler profile{on};
  for (int step = 1; step <= 100; ++step) {
    const auto whole = profile.scope("decode step");
    {
      const auto timed = profile.scope("model", {.bytes = count * sizeof(float), .flops32 = 2 * count});
      run_model(step);
    }
    const auto timed = profile.scope("sample", {.bytes = count * sizeof(float)});
    draw(step);
  }

  const char* const file = argc > 1 ? argv[1] : "decode.hatchet";
  profile.save(file);
  std::printf("saved 100 steps in %s\n", file);
}
