// Draws tokens from hidden states. Only the few logits that could matter are computed, and the token is the same.
#include <algorithm>
#include <array>
#include <cstdio>
#include <llmkit/head.hpp>
#include <random>
#include <vector>

namespace lk = llmkit;

constexpr int depth = 128;

// In place of a model.
std::vector<float> normal_matrix(int rows, float deviation) {
  std::mt19937 generator(rows);
  std::normal_distribution<float> normal(0, deviation);
  std::vector<float> values(static_cast<std::size_t>(rows) * depth);
  std::ranges::generate(values, [&] { return normal(generator); });
  return values;
}

int main() {
  constexpr int batch = 3;
  constexpr int vocab = 20000;
  const std::vector<float> weights = normal_matrix(vocab, 0.25f);
  const std::vector<float> states = normal_matrix(batch, 1);
  const auto hidden = lk::rows(states, batch, depth);

  // The head points at the weights, and makes a 6-bit copy of them. If they change, call `refresh`.
  lk::cpu on;  // or lk::gpu, with everything in device memory
  const lk::lm_head head(on, lk::rows(weights, vocab, depth));

  auto chain = lk::temperature(0.8f) | lk::top_k(50) | lk::top_p(0.9f);
  const lk::rng noise{.seed = 42, .step = 0};
  std::array<int, batch> tokens{};
  std::array<int, batch> rescored{};
  lk::sample(on, chain, head(hidden, {.rescored = rescored}), noise, tokens);

  // The usual way, to compare: all logits, and then the draw.
  std::vector<float> logits(std::size_t{batch} * vocab);
  std::array<int, batch> usual{};
  lk::apply(on, lk::chain(), head(hidden), lk::rows(logits, batch, vocab));
  lk::sample(on, chain, lk::rows(logits, batch, vocab), noise, usual);

  for (int row = 0; row < batch; ++row) {
    std::printf("row %d drew %s token from %d logits as from all %d\n", row,
                tokens[row] == usual[row] ? "the same" : "another", rescored[row], vocab);
  }
}
