// A decode step with Polar Sparsity: the batch shares one list of neurons, and each sequence has its own heads. The
// products that gather by these lists are checked against dense ones with masks.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <llmkit/sparse.hpp>
#include <new>
#include <random>
#include <span>
#include <stdexcept>

namespace lk = llmkit;

constexpr int most_sequences = 8;
constexpr int hidden = 32;
constexpr int neurons = 2048;
constexpr int active_neurons = 512;
constexpr int heads = 16;
constexpr int active_heads = 4;

using vector = float[hidden];

// Managed memory keeps the example short.
struct step {
  vector up[neurons] = {};
  vector down[neurons] = {};
  vector values[heads][hidden] = {};

  int sequences = 0;  // the other rows are padding
  vector input[most_sequences] = {};
  float neuron_logits[most_sequences][neurons] = {};  // what the two routers predict
  float head_logits[most_sequences][heads] = {};

  int neuron_ids[active_neurons] = {};
  int head_pairs[most_sequences * active_heads][2] = {};
  vector mlp_output[most_sequences] = {};
  vector head_output[most_sequences][heads] = {};
};

__host__ __device__ float dot(const vector& a, const vector& b) {
  float sum = 0;
  for (int i = 0; i < hidden; ++i) sum = fmaf(a[i], b[i], sum);
  return sum;
}

// In place of a selective GEMM. A block for each sequence, and a thread for each column.
__global__ void run_neurons(step* s) {
  float sum = 0;
  for (const int neuron : s->neuron_ids) {
    if (neuron >= 0) sum += fmaxf(dot(s->up[neuron], s->input[blockIdx.x]), 0) * s->down[neuron][threadIdx.x];
  }
  s->mlp_output[blockIdx.x][threadIdx.x] = sum;
}

// In place of selective attention. A block for each pair; those of padding rows have the head -1.
__global__ void run_heads(step* s) {
  const auto [row, head] = s->head_pairs[blockIdx.x];
  if (head >= 0) s->head_output[row][head][threadIdx.x] = dot(s->values[head][threadIdx.x], s->input[row]);
}

void run_sparse(lk::gpu& on, step& s) {
  const auto neuron_logits = lk::first_rows(lk::rows(&s.neuron_logits[0][0], most_sequences, neurons), &s.sequences);
  lk::select(on, lk::top_k(active_neurons), lk::pooled(neuron_logits, lk::pool::max),
             {.ids = lk::rows(s.neuron_ids, 1, active_neurons)});
  run_neurons<<<most_sequences, hidden, 0, on.stream()>>>(&s);

  constexpr int pairs = most_sequences * active_heads;
  const auto head_logits = lk::first_rows(lk::rows(&s.head_logits[0][0], most_sequences, heads), &s.sequences);
  lk::select(on, lk::top_k(active_heads), head_logits, {.pairs = lk::rows(&s.head_pairs[0][0], pairs, 2)});
  run_heads<<<pairs, hidden, 0, on.stream()>>>(&s);

  if (const cudaError_t result = cudaStreamSynchronize(on.stream()); result != cudaSuccess) {
    throw std::runtime_error(cudaGetErrorString(result));
  }
}

// 1 if fewer than `k` scores are higher, or else 0.
float mask_of(std::span<const float> scores, int id, int k) {
  return std::ranges::count_if(scores, [&](float other) { return other > scores[id]; }) < k ? 1 : 0;
}

bool are_close(float a, float b) { return std::abs(a - b) < 1e-3f; }

bool neurons_match_dense(const step& s) {
  float pooled[neurons];
  std::ranges::fill(pooled, -INFINITY);
  for (int row = 0; row < s.sequences; ++row) {
    for (int n = 0; n < neurons; ++n) pooled[n] = std::max(pooled[n], s.neuron_logits[row][n]);
  }
  for (int row = 0; row < s.sequences; ++row) {
    vector dense = {};
    for (int n = 0; n < neurons; ++n) {
      const float activation = mask_of(pooled, n, active_neurons) * std::max(dot(s.up[n], s.input[row]), 0.0f);
      for (int i = 0; i < hidden; ++i) dense[i] += activation * s.down[n][i];
    }
    if (!std::ranges::equal(dense, s.mlp_output[row], are_close)) return false;
  }
  return true;
}

bool heads_match_dense(const step& s) {
  for (int row = 0; row < most_sequences; ++row) {
    for (int head = 0; head < heads; ++head) {
      const float mask = row < s.sequences ? mask_of(s.head_logits[row], head, active_heads) : 0;
      const auto dense = [&](const vector& weights) { return mask * dot(weights, s.input[row]); };
      if (!std::ranges::equal(s.values[head], s.head_output[row][head], are_close, dense)) return false;
    }
  }
  return true;
}

int main() {
  void* memory = nullptr;
  if (cudaMallocManaged(&memory, sizeof(step)) != cudaSuccess) {
    std::printf("This example needs a GPU: %s\n", cudaGetErrorString(cudaGetLastError()));
    return 77;  // ctest's "skipped"
  }
  step& s = *new (memory) step;
  std::mt19937 random(1);
  const auto fill = [&](auto& matrix) {
    for (auto& row : matrix) std::ranges::generate(row, [&] { return std::normal_distribution(0.0f, 0.4f)(random); });
  };
  fill(s.up);
  fill(s.down);
  std::ranges::for_each(s.values, fill);
  fill(s.input);
  fill(s.neuron_logits);
  fill(s.head_logits);
  s.sequences = 6;

  lk::gpu on;
  run_sparse(on, s);
  std::printf("%d of %d neurons for the batch: %s the masked dense product\n", active_neurons, neurons,
              neurons_match_dense(s) ? "as" : "DIFFERENT from");
  std::printf("%d of %d heads for each sequence: %s the masked dense product\n", active_heads, heads,
              heads_match_dense(s) ? "as" : "DIFFERENT from");
  cudaFree(memory);
}
