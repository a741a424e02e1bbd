// Draws one token from each row of logits, in one kernel launch.
#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <llmkit/sampling.hpp>

namespace lk = llmkit;

int main() {
  constexpr int batch = 4;
  constexpr int vocab = 32000;
  float* logits = nullptr;
  int* tokens = nullptr;
  if (cudaMallocManaged(&logits, sizeof(float) * batch * vocab) || cudaMallocManaged(&tokens, sizeof(int) * batch)) {
    std::printf("This example needs a GPU: %s\n", cudaGetErrorString(cudaGetLastError()));
    return 77;  // ctest's "skipped"
  }
  // In place of a model: the nearer an id is to 1005, the likelier it is.
  for (int i = 0; i < batch * vocab; ++i) logits[i] = -static_cast<float>(std::abs(i % vocab - 1005));

  lk::gpu on{cudaStreamPerThread};
  auto chain = lk::temperature(0.8f) | lk::top_k(50) | lk::top_p(0.9f);
  lk::sample(on, chain, lk::rows(logits, batch, vocab), lk::rng{.seed = 42, .step = 0}, tokens);
  if (cudaStreamSynchronize(cudaStreamPerThread) != cudaSuccess) return 1;

  for (int row = 0; row < batch; ++row) std::printf("row %d drew token %d\n", row, tokens[row]);
  cudaFree(logits);
  cudaFree(tokens);
}
