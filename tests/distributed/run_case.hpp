// Runs a case on whole rows and on slices, on any place.
#pragma once

#include <concepts>
#include <stdexcept>

#include "split_case.hpp"

namespace llmkit_test {

/// A chain with one kernel, where a `dynamic_chain` has three large ones.
using few_chain = lk::detail::stage_array<few_stages, 8>;

template <class Chain>
Chain chain_of(const split_case& own) {
  if constexpr (std::same_as<Chain, few_chain>) {
    Chain chain;
    if (!chain.append_all(own.chain)) throw std::logic_error("the case has a stage that is not compiled");
    return chain;
  } else {
    return own.chain;
  }
}

template <class Chain, class On, class Logits>
void run_case(On& on, const split_case& own, const Logits& logits) {
  const lk::sample_outputs& out = own.outputs;
  if (own.given.empty()) return lk::sample(on, chain_of<Chain>(own), logits, own.noise, out);
  if (own.listed.given()) return lk::score_tokens(on, chain_of<Chain>(own), logits, own.noise, own.listed, own.scores);
  lk::score_tokens(on, chain_of<Chain>(own), logits, own.noise, own.given,
                   {out.logprobs, out.ranks, out.top_ids, out.top_logprobs, out.status, own.scores.entropy});
}

template <class Chain, class T, class On>
split_results whole_results(On& on, split_case own) {
  run_case<Chain>(on, own, own.logits<T>(-1));
  return own.read();
}

template <class T, class Exchange>
auto slice_of(split_case& own, lk::rank_group<Exchange>& ranks) {
  return lk::sharded(ranks, own.logits<T>(ranks.rank()), own.options_of(ranks.rank()));
}

}  // namespace llmkit_test
