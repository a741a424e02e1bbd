// Times llmkit::cpu on one core, beside llama.cpp's sampler where that is installed.
#include "suite.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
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

constexpr int row_count = 16;  // 8 MB, so that rows do not stay in a core's own cache
constexpr int laps = 101;

constexpr float temperature = 0.8f;
constexpr int top_k = 50;
constexpr float top_p = 0.9f;
constexpr auto usual_chain = lk::temperature(temperature) | lk::top_k(top_k) | lk::top_p(top_p);

/// Scores that fall with rank as a language model's do, with the ranks scattered over the ids.
std::vector<row> peaked_rows(std::size_t vocab) {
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
contender ours(lk::cpu& on, const Chain& chain) {
  return [&on, chain, step = std::uint64_t{0}](std::span<const float> logits) mutable {
    int token = 0;
    lk::sample(on, chain, lk::rows(logits, 1, std::ssize(logits)), lk::rng{.seed = 42, .step = step++}, &token);
    return token;
  };
}

/// The case comes first, and what it is compared with second.
timing time_race(const std::vector<contender>& contenders, std::span<const row> rows) {
  const std::vector<double> times = race(contenders, rows, laps);
  const auto width = static_cast<int>(rows.front().size());
  return {.size = {1, width},
          .taken = times[0],
          .compared = times.size() > 1 ? times[1] : 0,
          .bytes = 1.0 * width * sizeof(float)};
}

template <class Chain>
void time_alone(report& out, const std::string& name, const Chain& chain, std::span<const row> rows) {
  lk::cpu on;
  out.line(name, [&](std::size_t /*column*/) { return time_race({ours(on, chain)}, rows); });
}

#if defined(LLMKIT_HAVE_LLAMA_CPP)

/// Times mean nothing unless both sides do the same job.
void require_same_entries(lk::cpu& on, llama_chain& theirs, std::span<const row> rows) {
  const auto vocab = static_cast<int>(rows.front().size());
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

timing time_beside(llama_chain theirs, std::span<const row> rows) {
  lk::cpu on;
  require_same_entries(on, theirs, rows);
  return time_race({ours(on, usual_chain), std::ref(theirs)}, rows);
}

void time_usual_chain(report& out, std::span<const row> rows) {
  out.start_table({.columns = {"a row"}, .compared_with = "llama.cpp"});
  out.line("temperature, top-k, top-p", [&](std::size_t /*column*/) {
    timing time = time_beside(
        {llama_sampler_init_temp(temperature), llama_sampler_init_top_k(top_k), llama_sampler_init_top_p(top_p, 1)},
        rows);
    time.target = time.compared / 10;
    return time;
  });
  // The same distribution, for less work: it scales 50 scores in place of all.
  out.line("the same, with llama.cpp running top-k first", [&](std::size_t /*column*/) {
    return time_beside(
        {llama_sampler_init_top_k(top_k), llama_sampler_init_temp(temperature), llama_sampler_init_top_p(top_p, 1)},
        rows);
  });
}

#else

void time_usual_chain(report& out, std::span<const row> rows) {
  out.start_table({.columns = {"a row"}});
  time_alone(out, "temperature, top-k, top-p", usual_chain, rows);
}

#endif

void run(report& out, const options& chosen) {
  const std::vector<row> rows = peaked_rows(chosen.width.value_or(128256));
  time_usual_chain(out, rows);
  out.start_table({.columns = {"a row"}});
  time_alone(out, "greedy", lk::temperature(0.0f), rows);
  time_alone(out, "temperature", lk::temperature(temperature), rows);

  lk::cpu on;
  out.start_table({.columns = {"a row"}, .compared_with = "the top-k chain"});
  out.line("temperature, top-p", [&](std::size_t /*column*/) {
    timing time = time_race({ours(on, lk::temperature(temperature) | lk::top_p(top_p)), ours(on, usual_chain)}, rows);
    time.target = 2 * time.compared;
    return time;
  });
}

const register_suite registered({"cpu", false, run});

}  // namespace
}  // namespace bench
