// A mixture-of-experts layer as one CUDA graph: route, group, gather, run the experts, combine. A plain loop checks it.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cuda/std/mdspan>
#include <functional>
#include <llmkit/routing.hpp>
#include <new>
#include <numeric>
#include <random>
#include <span>
#include <stdexcept>
#include <vector>

namespace lk = llmkit;

constexpr int most_tokens = 48;
constexpr int hidden = 32;
constexpr int routed_experts = 16;
constexpr int k = 4;
constexpr float routed_scale = 2.5f;
// One more expert is shared: every token takes it.
constexpr int experts = routed_experts + 1;
constexpr int choices = k + 1;
constexpr int slots = most_tokens * choices;

// All that the graph reads and writes. Managed memory keeps the example short.
struct layer {
  float gate[routed_experts][hidden] = {};
  float bias[routed_experts] = {};
  float matrices[experts][hidden][hidden] = {};

  int tokens = 0;  // the other rows are padding
  float input[most_tokens * hidden] = {};
  float logits[most_tokens * routed_experts] = {};
  int ids[slots] = {};
  float weights[slots] = {};
  int offsets[experts + 1] = {};
  int places[slots] = {};
  float expert_input[slots * hidden] = {};
  float expert_output[slots * hidden] = {};
  float output[most_tokens * hidden] = {};
};

void check(cudaError_t result) {
  if (result != cudaSuccess) throw std::runtime_error(cudaGetErrorString(result));
}

__host__ __device__ float dot(const float* a, const float* rows, int row) {
  float sum = 0;
  for (int i = 0; i < hidden; ++i) sum = fmaf(a[i], rows[row * hidden + i], sum);
  return sum;
}

// A block for each token, and a thread for each routed expert.
__global__ void run_gate(layer* l) {
  l->logits[blockIdx.x * routed_experts + threadIdx.x] =
      dot(l->gate[threadIdx.x], l->input, static_cast<int>(blockIdx.x));
}

// In place of a grouped GEMM. A block for each expert, whose rows lie together, and a thread for each column.
__global__ void run_experts(layer* l) {
  for (int row = l->offsets[blockIdx.x]; row < l->offsets[blockIdx.x + 1]; ++row) {
    l->expert_output[row * hidden + threadIdx.x] =
        tanhf(dot(l->matrices[blockIdx.x][threadIdx.x], l->expert_input, row));
  }
}

cudaGraphExec_t capture_layer(lk::gpu& on, layer& l) {
  auto router =
      lk::sigmoid() | lk::choose_by(lk::bias(l.bias) | lk::top_k(k)) | lk::normalize() | lk::scale(routed_scale);
  const lk::expert_grouping grouping{.experts = experts};
  on.reserve(router, most_tokens, routed_experts);
  on.reserve(grouping, most_tokens, choices);

  // With the width in its type, a view compiles one kernel, not six.
  const auto logits = lk::first_rows(lk::rows<routed_experts>(l.logits, most_tokens), &l.tokens);
  const auto ids = lk::rows(l.ids, most_tokens, choices);
  const auto weights = lk::rows(l.weights, most_tokens, choices);
  const auto places = lk::rows(l.places, most_tokens, choices);

  cudaGraph_t graph = nullptr;
  cudaGraphExec_t step = nullptr;
  check(cudaStreamBeginCapture(on.stream(), cudaStreamCaptureModeGlobal));
  run_gate<<<most_tokens, routed_experts, 0, on.stream()>>>(&l);
  lk::route(on, router, logits, {.ids = ids, .weights = weights, .shared = {.count = 1, .weight = 1}});
  lk::group_by_expert(on, ids, grouping, {.offsets = l.offsets, .places = l.places});
  lk::gather_rows(on, lk::rows(l.input, most_tokens, hidden), places, lk::rows(l.expert_input, slots, hidden));
  run_experts<<<experts, hidden, 0, on.stream()>>>(&l);
  lk::combine_rows(on, lk::rows(l.expert_output, slots, hidden), places, weights,
                   lk::rows(l.output, most_tokens, hidden));
  check(cudaStreamEndCapture(on.stream(), &graph));
  check(cudaGraphInstantiate(&step, graph));
  check(cudaGraphDestroy(graph));
  return step;
}

std::vector<float> plain_output(const layer& l, int token) {
  float scores[routed_experts];
  for (int expert = 0; expert < routed_experts; ++expert) {
    scores[expert] = 1 / (1 + std::exp(-dot(l.gate[expert], l.input, token)));
  }
  std::vector<int> chosen(routed_experts);
  std::iota(chosen.begin(), chosen.end(), 0);
  std::ranges::sort(chosen, std::greater{}, [&](int expert) { return scores[expert] + l.bias[expert]; });
  chosen.resize(k);
  float total = 0;
  for (const int expert : chosen) total += scores[expert];

  std::vector<float> output(hidden);
  const auto add = [&](int expert, float weight) {
    for (int i = 0; i < hidden; ++i) output[i] += weight * std::tanh(dot(l.matrices[expert][i], l.input, token));
  };
  for (const int expert : chosen) add(expert, routed_scale * scores[expert] / total);
  add(routed_experts, 1);
  return output;
}

// A padding token's output is 0.
bool matches_plain_loop(const layer& l) {
  for (int token = 0; token < most_tokens; ++token) {
    const std::vector<float> expected = token < l.tokens ? plain_output(l, token) : std::vector<float>(hidden);
    for (int i = 0; i < hidden; ++i) {
      if (!(std::abs(l.output[token * hidden + i] - expected[i]) < 1e-4f)) return false;
    }
  }
  return true;
}

int main() {
  void* memory = nullptr;
  if (cudaMallocManaged(&memory, sizeof(layer)) != cudaSuccess) {
    std::printf("This example needs a GPU: %s\n", cudaGetErrorString(cudaGetLastError()));
    return 77;  // ctest's "skipped"
  }
  layer& l = *new (memory) layer;
  std::mt19937 random(1);
  const auto fill = [&](std::span<float> values) {
    for (float& value : values) value = std::normal_distribution<float>(0, 0.4f)(random);
  };
  fill(l.bias);
  for (auto& row : l.gate) fill(row);
  for (auto& matrix : l.matrices) std::ranges::for_each(matrix, fill);

  lk::gpu on{cudaStreamPerThread};
  cudaGraphExec_t step = capture_layer(on, l);
  check(cudaStreamSynchronize(on.stream()));

  for (const int tokens : {most_tokens, 5, 0}) {
    l.tokens = tokens;
    fill(l.input);
    check(cudaGraphLaunch(step, on.stream()));
    check(cudaStreamSynchronize(on.stream()));
    std::printf("%d tokens in %d slots: %s the plain loop\n", tokens, l.offsets[experts],
                matches_plain_loop(l) ? "as" : "DIFFERENT from");
  }
  cudaGraphExecDestroy(step);
  cudaFree(memory);
}
