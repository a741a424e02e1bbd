// Tensor-parallel sampling: each GPU has a slice of the logits, and all draw the tokens that one GPU draws from all.
// Start a process for each GPU: torchrun --nproc-per-node 4 --no-python ./18_tensor_parallel NEW_FILE
#include <algorithm>
#include <cstdio>
#include <llmkit/nccl.hpp>
#include <new>
#include <random>

#include "join_ranks.hpp"

namespace lk = llmkit;
using example::check;

constexpr int batch = 4;
constexpr int vocab = 50257;

// Managed memory keeps the example short. An engine's rank would hold only its own columns.
struct step {
  float logits[batch * vocab] = {};
  int tokens[batch] = {};
  int on_one_gpu[batch] = {};
};

int main(int argc, char** argv) {
  if (example::count_gpus() == 0) {
    std::printf("This example needs a GPU\n");
    return 77;  // ctest's "skipped"
  }
  ncclComm_t communicator = example::join_ranks(argc > 1 ? argv[1] : "nccl.id");
  lk::nccl_ranks ranks{communicator};
  lk::gpu on{cudaStreamPerThread};

  void* memory = nullptr;
  check(cudaMallocManaged(&memory, sizeof(step)));
  step& s = *new (memory) step;
  std::mt19937 random(1);
  for (float& logit : s.logits) logit = std::normal_distribution<float>(0, 3)(random);

  const int first = vocab * ranks.rank() / ranks.size();
  const int width = vocab * (ranks.rank() + 1) / ranks.size() - first;
  const auto mine = lk::rows(s.logits + first, batch, width, vocab);

  // Every rank has the same chain and noise. Each sends 50 candidates for each row.
  const auto chain = lk::temperature(0.8f) | lk::top_k(50) | lk::top_p(0.9f);
  const lk::rng noise{.seed = 42, .step = 0};
  lk::sample(on, chain, lk::sharded(ranks, mine, {.first = first, .vocab = vocab}), noise, s.tokens);

  lk::sample(on, chain, lk::rows(s.logits, batch, vocab), noise, s.on_one_gpu);
  check(cudaStreamSynchronize(on.stream()));
  const bool agrees = std::ranges::equal(s.tokens, s.on_one_gpu);
  std::printf("rank %d drew %d %d %d %d: %s one GPU\n", ranks.rank(), s.tokens[0], s.tokens[1], s.tokens[2],
              s.tokens[3], agrees ? "as" : "DIFFERENT from");
  check(ncclCommDestroy(communicator));
  check(cudaFree(memory));
  return agrees ? 0 : 1;
}
