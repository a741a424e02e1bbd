// A plain C++ file that runs kernels of llmkit::compiled.
#include <cuda_runtime_api.h>

#include <array>

#include "draw.hpp"

int main() {
  const std::array<float, vocab> logits{0.5f, -1.0f, 2.0f, 1.0f};
  constexpr int best = 2;
  llmkit::cpu on_cpu;
  int token = -1;
  draw_best(on_cpu, logits.data(), &token);
  if (token != best) return 1;

  struct managed {
    std::array<float, vocab> logits;
    int token;
  };
  void* memory = nullptr;
  if (cudaMallocManaged(&memory, sizeof(managed)) != cudaSuccess) return 0;  // there is no GPU
  managed& shared = *static_cast<managed*>(memory) = {logits, -1};
  llmkit::gpu on_gpu;
  draw_best(on_gpu, shared.logits.data(), &shared.token);
  return cudaDeviceSynchronize() == cudaSuccess && shared.token == best ? 0 : 1;
}
