// A stage is a small struct. These two run in the same kernel as the built-in ones, on the GPU as on the CPU.
#include <array>
#include <cmath>
#include <cstdio>
#include <llmkit/llmkit.hpp>

namespace lk = llmkit;

// A map: one score in, one score out.
struct soft_cap {
  float cap;
  static constexpr bool keeps_order = true;  // optional; the engine then maps only the scores that matter
  LLMKIT_HOST_DEVICE float operator()(float score, lk::coord /*at*/) const { return cap * tanhf(score / cap); }
};

// A rule: it reads the row's statistics and asks for a cut. This one keeps the probabilities from a * p_max^2 up.
struct top_a {
  static constexpr lk::stats needs = lk::stats::max | lk::stats::log_sum;  // without this it gets every statistic
  lk::param<float> a;
  LLMKIT_HOST_DEVICE auto cut(const lk::row_stats& row) const {
    return lk::keep_at_least(2 * row.max - row.log_sum + logf(a[row.index]));
  }
};

int main() {
  constexpr int batch = 2;
  constexpr int vocab = 5;
  const std::array logits{9.0f, 4.0f, 2.0f, 0.0f, -3.0f, 9.0f, 4.0f, 2.0f, 0.0f, -3.0f};
  const std::array a_of_row{0.1f, 0.5f};

  lk::cpu on;
  auto chain = soft_cap{5.0f} | lk::temperature(2.0f) | top_a{lk::per_row(a_of_row)};
  std::array<float, logits.size()> left{};
  lk::apply(on, chain, lk::rows(logits, batch, vocab), lk::rows(left, batch, vocab));

  for (std::size_t i = 0; i < left.size(); ++i) std::printf("%.2f%c", left[i], i % vocab == vocab - 1 ? '\n' : ' ');
}
