#include <algorithm>

#include "draw.hpp"

bool cuda_file_draws(const float* logits, int expected) {
  llmkit::cpu cpu;
  int token = -1;
  draw_best(cpu, logits, &token);
  if (token != expected) return false;

  struct managed {
    float logits[vocab];
    int token;
  }* memory = nullptr;
  if (cudaMallocManaged(&memory, sizeof(managed)) != cudaSuccess) return true;  // no GPU
  std::copy_n(logits, vocab, memory->logits);
  llmkit::gpu gpu{cudaStreamPerThread};
  draw_best(gpu, memory->logits, &memory->token);
  const bool drew = cudaDeviceSynchronize() == cudaSuccess && memory->token == expected;
  cudaFree(memory);
  return drew;
}
