// Looks for cliffs: random chains of built-in stages with sensible settings, beside the main chain.
#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <iostream>
#include <llmkit/text.hpp>
#include <map>
#include <numeric>
#include <random>
#include <vector>

#include "step_chains.cuh"

namespace bench {
namespace {

constexpr int chain_count = 200;

class chain_maker {
 public:
  explicit chain_maker(inputs& in)
      : past_(in.past(token_mix::topical, 4096)),
        seen_(in.counts(token_mix::topical, 4096)),
        masks_(in.masks()),
        ids_(std::span(in.copy_of(std::vector{2, 13, 198, 271, 5000}), 5)),
        biases_(std::span(in.copy_of(std::vector{1.0f, -2.0f, 0.5f, 3.0f, -100.0f}), 5)),
        mirostat_(in.zeroed<lk::mirostat_state>(most_rows)),
        adaptive_(in.zeroed<lk::adaptive_p_state>(most_rows)) {}

  /// In vLLM's order, where the temperature precedes the cuts, or in llama.cpp's, where it follows them.
  lk::dynamic_chain next() {
    chain_ = {};
    maybe(0.1, lk::bitmask(masks_));
    maybe(0.1, lk::logit_bias(ids_, biases_));
    maybe(0.1, lk::ban(ids_));
    chance(0.5) ? add_penalties(past_) : add_penalties(seen_);
    maybe(0.15, lk::dry(0.8f, past_));
    maybe(0.05, lk::no_repeat_ngram(3, past_));
    const bool heats_first = chance(0.5);
    if (heats_first) add_temperature();
    add_cuts();
    if (!heats_first) add_temperature();
    if (!maybe(0.05, lk::mirostat(5, 0.1f, mirostat_))) maybe(0.05, lk::adaptive_p(0.3f, 0.9f, adaptive_));
    return chain_;
  }

 private:
  // The standard fixes the engine's numbers, but not those of its distributions.
  bool chance(double share) { return static_cast<double>(random_()) < share * std::mt19937::max(); }

  template <class T>
  T one_of(std::initializer_list<T> values) {
    return values.begin()[random_() % values.size()];
  }

  bool maybe(double share, const lk::dynamic_chain& stage) {
    const bool joins = chance(share);
    if (joins) chain_ |= stage;
    return joins;
  }

  void add_penalties(const auto& seen) {
    maybe(0.3, lk::repetition_penalty(one_of({1.05f, 1.1f, 1.2f}), seen));
    maybe(0.25, lk::presence_penalty(one_of({0.3f, 1.0f, 1.5f}), seen));
    maybe(0.15, lk::frequency_penalty(one_of({0.05f, 0.2f}), seen,
                                      {.skip_prompt = std::same_as<decltype(seen), const lk::token_counts&>}));
  }

  void add_temperature() {
    if (!maybe(0.08, lk::dynamic_temperature(0.9f, 0.3f)))
      chain_ |= lk::temperature(one_of({0.3f, 0.6f, 0.8f, 1.0f, 1.2f}));
  }

  void add_cuts() {
    maybe(0.08, lk::top_n_sigma(one_of({1.0f, 2.0f})));
    maybe(0.55, lk::top_k(one_of({20, 40, 50, 64, 100, 200, 1000})));
    maybe(0.08, lk::typical(one_of({0.9f, 0.95f})));
    maybe(0.55, lk::top_p(one_of({0.8f, 0.9f, 0.95f})));
    maybe(0.35, lk::min_p(one_of({0.02f, 0.05f, 0.1f})));
    maybe(0.04, lk::eta_cutoff(6e-4f));
    maybe(0.04, lk::epsilon_cutoff(3e-4f));
    maybe(0.1, lk::xtc(0.1f, 0.5f));
  }

  std::mt19937 random_{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp): every run times the same chains
  lk::dynamic_chain chain_;
  lk::history past_;
  lk::token_counts seen_;
  lk::mask_list masks_;
  lk::id_list ids_;
  lk::value_list biases_;
  lk::mirostat_state* mirostat_;
  lk::adaptive_p_state* adaptive_;
};

}  // namespace

void time_random_chains(report& out, sampling_cases& cases, inputs& in) {
  chain_maker maker(in);
  int* tokens = in.zeroed<int>(most_rows);
  std::vector<lk::dynamic_chain> chains(chain_count);
  std::ranges::generate(chains, [&] { return maker.next(); });
  std::vector<sampling_cases::step_work<step_score>> calls;
  calls.reserve(chain_count + 1);
  for (const lk::dynamic_chain& chain : chains) calls.push_back(dynamic_draw(chain, tokens));
  calls.push_back(dynamic_draw(top_k_chain(), tokens));

  cases.start_table("main chain");
  std::string slowest;
  for (const shape rows : {shape::peaked, shape::clustered}) {
    const std::string name = rows == shape::peaked ? "random chains, peaked: " : "random chains, clustered: ";
    std::map<int, std::vector<double>> of_batch;
    const auto line = [&](const std::string& which, int percent) {
      out.line(name + which, [&](std::size_t column) {
        const int batch = cases.batch_in(column);
        std::vector<double>& taken = of_batch[batch];
        if (taken.empty()) taken = cases.time_each<step_score>(calls, rows, batch);
        std::vector<std::size_t> order(chain_count);
        std::iota(order.begin(), order.end(), 0);
        std::ranges::sort(order, {}, [&](std::size_t i) { return taken[i]; });
        const std::size_t at = order[(chain_count - 1) * percent / 100];
        if (percent == 100)
          slowest += lk::detail::text_of("- ", name, "batch ", batch, ": `", lk::to_string(chains[at]), "`\n");
        return timing{.size = {batch, in.vocabulary()}, .taken = taken[at], .compared = taken.back()};
      });
    };
    line("median", 50);
    line("nine in ten", 90);
    line("worst", 100);
  }
  if (!slowest.empty()) std::cout << "\nThe worst:\n\n" << slowest;
}

}  // namespace bench
