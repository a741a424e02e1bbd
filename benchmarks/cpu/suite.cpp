// Times llmkit::cpu on one core, beside llama.cpp's sampler where that is installed.
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <functional>
#include <llmkit/llmkit.hpp>
#include <random>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "race.hpp"

#if defined(LLMKIT_HAVE_LLAMA_CPP)
#include "llama_chain.hpp"
#endif

namespace bench {
namespace {

namespace lk = llmkit;

constexpr int vocab = 128256;
constexpr int row_count = 16;  // 8 MB, so that rows do not stay in a core's own cache
constexpr int laps = 101;

constexpr float temperature = 0.8f;
constexpr int top_k = 50;
constexpr float top_p = 0.9f;
constexpr auto usual_chain = lk::temperature(temperature) | lk::top_k(top_k) | lk::top_p(top_p);

/// Scores that fall with rank as a language model's do, with the ranks scattered over the ids.
std::vector<row> peaked_rows() {
  std::mt19937 random(1);
  std::normal_distribution<float> noise(0, 0.3f);
  std::vector<row> rows(row_count, row(vocab));
  for (std::size_t index = 0; index < rows.size(); ++index) {
    for (std::size_t id = 0; id < vocab; ++id) {
      const std::size_t rank = (id * 48271 + index * 7919) % vocab;
      rows[index][id] = -1.5f * std::log(static_cast<float>(rank + 1)) + noise(random);
    }
  }
  return rows;
}

template <class Chain>
contender ours(lk::cpu& on, const std::string& name, const Chain& chain) {
  return {"llmkit     " + name, [&on, chain, step = std::uint64_t{0}](std::span<const float> logits) mutable {
            int token = 0;
            lk::sample(on, chain, lk::rows(logits, 1, vocab), lk::rng{.seed = 42, .step = step++}, &token);
            return token;
          }};
}

std::vector<double> race_and_print(const std::vector<contender>& contenders, std::span<const row> rows) {
  std::vector<double> times = race(contenders, rows, laps);
  for (std::size_t i = 0; i < times.size(); ++i) std::printf("%-42s %8.1f\n", contenders[i].name.c_str(), times[i]);
  return times;
}

#if defined(LLMKIT_HAVE_LLAMA_CPP)

/// Times mean nothing unless both sides do the same job.
void require_same_entries(lk::cpu& on, llama_chain& theirs, std::span<const row> rows) {
  row left(vocab);
  for (const row& logits : rows) {
    lk::apply(on, usual_chain, lk::rows(logits, 1, vocab), lk::rows(left, 1, vocab));
    std::vector<int> kept;
    for (int id = 0; id < vocab; ++id) {
      if (std::isfinite(left[id])) kept.push_back(id);
    }
    theirs(logits);
    if (!std::ranges::is_permutation(kept, theirs.kept_ids())) {
      throw std::runtime_error("llmkit and llama.cpp keep different entries");
    }
  }
}

void time_usual_chain(lk::cpu& on, std::span<const row> rows) {
  constexpr double target_ratio = 5;
  llama_chain same_order{llama_sampler_init_temp(temperature), llama_sampler_init_top_k(top_k),
                         llama_sampler_init_top_p(top_p, 1)};
  // The same distribution, for less work: it scales 50 scores in place of all.
  llama_chain top_k_first{llama_sampler_init_top_k(top_k), llama_sampler_init_temp(temperature),
                          llama_sampler_init_top_p(top_p, 1)};
  require_same_entries(on, same_order, rows);
  require_same_entries(on, top_k_first, rows);

  const std::vector<double> times = race_and_print({ours(on, "temperature | top_k | top_p", usual_chain),
                                                    {"llama.cpp  temperature | top_k | top_p", std::ref(same_order)},
                                                    {"llama.cpp  top_k | temperature | top_p", std::ref(top_k_first)}},
                                                   rows);
  const double ratio = times[1] / times[0];
  std::printf(
      "llmkit is %.1f times as fast on the same chain (target: at least %.0f, %s), and %.1f times beside the other "
      "order\n",
      ratio, target_ratio, ratio >= target_ratio ? "met" : "MISSED", times[2] / times[0]);
}

#else

void time_usual_chain(lk::cpu& on, std::span<const row> rows) {
  race_and_print({ours(on, "temperature | top_k | top_p", usual_chain)}, rows);
  std::printf("llama.cpp was not found. To compare with it, configure with -DCMAKE_PREFIX_PATH=<its prefix>.\n");
}

#endif

void run() {
  const std::vector<row> rows = peaked_rows();
  lk::cpu on;

  std::printf("One core, float32, vocabulary %d, temperature %g, top_k %d, top_p %g.\n", vocab, temperature, top_k,
              top_p);
  std::printf("Microseconds a row: the median of %d laps over %d peaked rows.\n\n", laps, row_count);
  time_usual_chain(on, rows);
  std::printf("\n");
  race_and_print({ours(on, "greedy", lk::temperature(0.0f)), ours(on, "temperature", lk::temperature(temperature)),
                  ours(on, "temperature | top_p", lk::temperature(temperature) | lk::top_p(top_p))},
                 rows);
}

}  // namespace
}  // namespace bench

int main() try { bench::run(); } catch (const std::exception& error) {
  std::fprintf(stderr, "llmkit-bench-cpu: %s\n", error.what());
  return 1;
}
