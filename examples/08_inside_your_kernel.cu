// The kernel that computes a row of logits also samples from it, with no second launch.
#include <cstdio>
#include <llmkit/llmkit.hpp>

namespace lk = llmkit;

constexpr int batch = 4;
constexpr int vocab = 32000;
constexpr int threads = 256;

// A block for each row.
template <class Chain>
__global__ __launch_bounds__(threads) void score_and_sample(const __grid_constant__ Chain chain, lk::rng noise,
                                                            float* logits, int* tokens) {
  const int row = static_cast<int>(blockIdx.x);
  float* scores = logits + std::size_t{vocab} * row;
  // In place of a model: the nearer an id is to 1000 times the row's number plus 1005, the likelier it is.
  for (int id = static_cast<int>(threadIdx.x); id < vocab; id += threads) {
    scores[id] = -fabsf(static_cast<float>(id - 1000 * row - 1005));
  }

  // Every thread of the block makes the call, which starts with a barrier, and every one gets the token.
  __shared__ lk::team_storage storage;
  lk::this_block on{storage};
  const lk::drawn_token drawn =
      lk::sample(on, chain, lk::single_row<float>{.scores = scores, .width = vocab, .index = row}, noise);
  if (threadIdx.x == 0) tokens[row] = drawn.token;
}

int main() {
  float* logits = nullptr;
  int* tokens = nullptr;
  if (cudaMalloc(&logits, sizeof(float) * batch * vocab) || cudaMallocManaged(&tokens, sizeof(int) * batch)) {
    std::printf("This example needs a GPU: %s\n", cudaGetErrorString(cudaGetLastError()));
    return 77;  // ctest's "skipped"
  }
  // This chain needs no workspace. For others, ask `lk::workspace_bytes(chain, vocab)`.
  auto chain = lk::temperature(0.8f) | lk::top_k(3);
  score_and_sample<<<batch, threads>>>(chain, lk::rng{.seed = 42, .step = 0}, logits, tokens);
  if (cudaGetLastError() != cudaSuccess || cudaDeviceSynchronize() != cudaSuccess) return 1;

  for (int row = 0; row < batch; ++row) std::printf("row %d drew token %d\n", row, tokens[row]);
  cudaFree(logits);
  cudaFree(tokens);
}
