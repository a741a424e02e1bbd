// An expert-parallel layer: each GPU has a share of the tokens and of the experts. The ranks gather all tokens and
// their routes, run their own experts, and add up the results. The same layer on one GPU checks it.
// Start a process for each GPU: torchrun --nproc-per-node 4 --no-python ./19_expert_parallel NEW_FILE
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <llmkit/routing.hpp>
#include <random>
#include <span>
#include <vector>

#include "join_ranks.hpp"

namespace lk = llmkit;
using example::check;

constexpr int tokens_each = 12;
constexpr std::int64_t hidden = 32;
constexpr int experts = 16;
constexpr std::int64_t k = 4;

// It lasts until the program ends.
template <class T>
std::span<T> upload(const std::vector<T>& values) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, values.size() * sizeof(T)));
  check(cudaMemcpy(memory, values.data(), values.size() * sizeof(T), cudaMemcpyDefault));
  return {static_cast<T*>(memory), values.size()};
}

template <class T>
T* zeros(std::int64_t count) {
  return upload(std::vector<T>(count)).data();
}

std::vector<float> download(const float* values, std::int64_t count) {
  std::vector<float> copy(count);
  check(cudaMemcpy(copy.data(), values, copy.size() * sizeof(float), cudaMemcpyDefault));
  return copy;
}

// In place of a grouped GEMM. A block for each expert, whose rows lie together, and a thread for each column.
__global__ void run_experts(const float* matrices, const int* offsets, const float* in, float* out) {
  const float* column = matrices + (blockIdx.x * hidden + threadIdx.x) * hidden;
  for (int row = offsets[blockIdx.x]; row < offsets[blockIdx.x + 1]; ++row) {
    float sum = 0;
    for (int i = 0; i < hidden; ++i) sum = fmaf(column[i], in[row * hidden + i], sum);
    out[row * hidden + threadIdx.x] = tanhf(sum);
  }
}

struct routed_tokens {
  int count = 0;
  float* states = nullptr;
  int* ids = zeros<int>(count * k);
  float* weights = zeros<float>(count * k);

  void route(lk::gpu& on, const float* gate) const {
    lk::route(on, lk::softmax() | lk::top_k(int{k}) | lk::normalize(), lk::rows<experts>(gate, count),
              {.ids = lk::rows(ids, count, k), .weights = lk::rows(weights, count, k)});
  }
};

// Returns what the experts from `first` up to `end` add to each token.
float* run_layer(lk::gpu& on, const routed_tokens& tokens, const float* matrices, int first, int end) {
  std::vector<int> local_of_global(experts, -1);
  for (int expert = first; expert < end; ++expert) local_of_global[expert] = expert - first;
  const lk::expert_grouping grouping{.experts = end - first, .expert_map = upload(local_of_global)};

  const std::int64_t slots = tokens.count * k;
  int* offsets = zeros<int>(end - first + 1);
  const auto places = lk::rows(zeros<int>(slots), tokens.count, k);
  auto* in = zeros<float>(slots * hidden);
  auto* out = zeros<float>(slots * hidden);
  auto* sums = zeros<float>(tokens.count * hidden);

  // A choice of another rank's expert gets no place, so the moves skip it.
  lk::group_by_expert(on, lk::rows(tokens.ids, tokens.count, k), grouping,
                      {.offsets = offsets, .places = places.data_handle()});
  lk::gather_rows(on, lk::rows(tokens.states, tokens.count, hidden), places, lk::rows(in, slots, hidden));
  run_experts<<<end - first, hidden, 0, on.stream()>>>(matrices + first * hidden * hidden, offsets, in, out);
  lk::combine_rows(on, lk::rows(out, slots, hidden), places, lk::rows(tokens.weights, tokens.count, k),
                   lk::rows(sums, tokens.count, hidden));
  return sums;
}

int main(int argc, char** argv) {
  if (example::count_gpus() == 0) {
    std::printf("This example needs a GPU\n");
    return 77;  // ctest's "skipped"
  }
  ncclComm_t communicator = example::join_ranks(argc > 1 ? argv[1] : "nccl.id");
  int rank = 0;
  int ranks = 0;
  check(ncclCommUserRank(communicator, &rank));
  check(ncclCommCount(communicator, &ranks));
  lk::gpu on;  // the default stream, which the copies above use too

  // Every rank makes the whole model and batch, for the check. The split layer reads only its own share.
  std::mt19937 random(1);
  const auto random_floats = [&](std::int64_t count) {
    std::vector<float> values(count);
    for (float& value : values) value = std::normal_distribution<float>(0, 0.4f)(random);
    return upload(values).data();
  };
  const int tokens = tokens_each * ranks;
  const std::int64_t first_token = std::int64_t{tokens_each} * rank;
  const float* matrices = random_floats(experts * hidden * hidden);
  const float* gate = random_floats(std::int64_t{tokens} * experts);
  float* states = random_floats(tokens * hidden);

  const routed_tokens mine{tokens_each, states + first_token * hidden};
  const routed_tokens all{tokens, zeros<float>(tokens * hidden)};
  auto* output = zeros<float>(tokens_each * hidden);
  mine.route(on, gate + first_token * experts);
  check(ncclGroupStart());
  check(ncclAllGather(mine.states, all.states, tokens_each * hidden, ncclFloat, communicator, on.stream()));
  check(ncclAllGather(mine.ids, all.ids, tokens_each * k, ncclInt, communicator, on.stream()));
  check(ncclAllGather(mine.weights, all.weights, tokens_each * k, ncclFloat, communicator, on.stream()));
  check(ncclGroupEnd());
  const float* partial = run_layer(on, all, matrices, experts * rank / ranks, experts * (rank + 1) / ranks);
  check(ncclReduceScatter(partial, output, tokens_each * hidden, ncclFloat, ncclSum, communicator, on.stream()));
  const std::vector<float> split = download(output, tokens_each * hidden);

  const routed_tokens whole{tokens, states};
  whole.route(on, gate);
  const std::vector<float> expected =
      download(run_layer(on, whole, matrices, 0, experts) + first_token * hidden, tokens_each * hidden);
  const bool agrees = std::ranges::equal(split, expected, [](float a, float b) { return std::abs(a - b) < 1e-5f; });
  std::printf("rank %d has %d tokens: %s one GPU\n", rank, tokens_each, agrees ? "as" : "DIFFERENT from");
  check(ncclCommDestroy(communicator));
  return agrees ? 0 : 1;
}
