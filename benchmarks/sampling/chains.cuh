// The chains that several groups of cases time, and their targets.
#pragma once

#include <llmkit/llmkit.hpp>
#include <string>
#include <vector>

#include "inputs.cuh"
#include "sampling_cases.cuh"

namespace bench {

namespace lk = llmkit;

inline constexpr figures top_k_target{6, 19, 54, 190};

/// No shape of row may take longer.
inline constexpr figures cliff{54, 114, 324, 1140};

inline auto top_k_chain(int k = 50) { return lk::temperature(0.8f) | lk::top_k(k) | lk::top_p(0.9f); }

inline auto penalties(const lk::history& past) {
  return lk::repetition_penalty(1.1f, past) | lk::presence_penalty(0.2f, past) | lk::frequency_penalty(0.1f, past);
}

inline auto penalties_chain(const lk::history& past) { return penalties(past) | top_k_chain() | lk::min_p(0.05f); }

inline auto mask_chain(const lk::mask_list& masks) { return lk::bitmask(masks) | top_k_chain(); }

/// Six deviations leave about 450 entries of a peaked row.
inline auto all_on_chain(const lk::history& past) {
  return penalties(past) | lk::dry(0.8f, past) | lk::top_n_sigma(6) | lk::top_k(40) | lk::typical(0.9f) |
         lk::top_p(0.95f) | lk::min_p(0.05f) | lk::xtc(0.1f, 1) | lk::temperature(0.8f);
}

/// A chain that is timed in its static form, as a `dynamic_chain` and through `row_chains`.
struct kind {
  std::string name = {};  ///< Of the static case.
  lk::dynamic_chain chain = {};
};

/// The slowest comes first, so that a mixed batch of one row has it.
inline std::vector<kind> kinds(inputs& in) {
  return {{"all on", all_on_chain(in.past())},
          {"penalties chain", penalties_chain(in.past())},
          {"mask chain", mask_chain(in.masks())},
          {"temperature, top-k, top-p", top_k_chain()}};
}

template <class Chain>
auto sampling(inputs& in, const Chain& chain, bool with_logprobs = false) {
  lk::sample_outputs out{.tokens = in.zeroed<int>(most_rows)};
  if (with_logprobs) out.logprobs = in.zeroed<float>(most_rows);
  return [=](lk::gpu& on, const auto& logits, int step) { lk::sample(on, chain, logits, noise_at(step), out); };
}

}  // namespace bench
