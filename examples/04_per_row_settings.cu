// Each request has its own settings and seed, in Thrust vectors. A row finds them through its request's slot.
#include <thrust/device_vector.h>
#include <thrust/host_vector.h>
#include <thrust/tabulate.h>

#include <cstdint>
#include <cstdio>
#include <llmkit/llmkit.hpp>

namespace lk = llmkit;

constexpr int batch = 3;
constexpr int vocab = 32000;

// In place of a model: the lower an id, the likelier it is.
struct falling_logit {
  __host__ __device__ float operator()(std::int64_t i) const { return -0.1f * static_cast<float>(i % vocab); }
};

int main() {
  if (int devices = 0; cudaGetDeviceCount(&devices) != cudaSuccess || devices == 0) {
    std::printf("This example needs a GPU.\n");
    return 77;  // ctest's "skipped"
  }
  thrust::device_vector<float> logits(batch * vocab);
  thrust::tabulate(logits.begin(), logits.end(), falling_logit{});

  // By slot. Requests keep their slots while rows come and go.
  const thrust::device_vector<float> temperatures{0.0f, 1.0f, 0.7f, 1.5f};
  const thrust::device_vector<int> ks{0, 3, 50, 10};
  const thrust::device_vector<std::uint64_t> seeds{11, 22, 33, 44};
  // By row.
  const thrust::device_vector<int> slots{3, 0, 1};
  const thrust::device_vector<int> positions{17, 250, 4};

  thrust::device_vector<std::int64_t> tokens(batch);
  thrust::device_vector<float> logprobs(batch);

  lk::gpu on;
  auto chain = lk::temperature(lk::per_row(temperatures, slots)) | lk::top_k(lk::per_row(ks, slots));
  const lk::rng noise{.seed = lk::per_row(seeds, slots), .step = lk::per_row(positions)};
  lk::sample(on, chain, lk::rows(logits, batch, vocab), noise, {.tokens = tokens, .logprobs = logprobs});

  const thrust::host_vector<std::int64_t> drawn = tokens;
  const thrust::host_vector<float> scores = logprobs;
  for (int row = 0; row < batch; ++row) {
    std::printf("row %d drew %d, log-probability %.2f\n", row, static_cast<int>(drawn[row]), scores[row]);
  }
}
