// The same chains run on the CPU. This file needs a C++20 compiler and the CUDA Toolkit's headers, and links nothing.
#include <array>
#include <cstdio>
#include <llmkit/llmkit.hpp>

namespace lk = llmkit;

int main() {
  constexpr int vocab = 6;
  const std::array<float, vocab> logits{1.0f, 3.0f, -2.0f, 2.5f, 0.0f, 2.0f};

  lk::cpu on;
  auto chain = lk::temperature(0.5f) | lk::top_k(4) | lk::min_p(0.1f);

  // `apply` shows what a chain does: it writes the scores that are left, and -inf for the entries that are removed.
  std::array<float, vocab> left{};
  lk::apply(on, chain, lk::rows(logits, 1, vocab), lk::rows(left, 1, vocab));
  std::printf("scores:");
  for (const float score : left) std::printf(" %g", score);

  // There is no generator to carry about. The same seed and step give the same draw, so move the step on.
  std::printf("\ntokens:");
  for (int step = 0; step < 12; ++step) {
    int token = 0;
    lk::sample(on, chain, lk::rows(logits, 1, vocab), lk::rng{.seed = 42, .step = step}, &token);
    std::printf(" %d", token);
  }
  std::printf("\n");
}
