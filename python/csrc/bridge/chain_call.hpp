// What the operations that run a chain read besides their scores.
#pragma once

#include "bridge/chain.hpp"

namespace llmkit_torch {

struct chain_call {
  bound_chain chain;
  lk::rng noise;
  lk::param<int> live_rows;

  chain_call(const argument& stages, const argument& draw, const argument& live, std::int64_t rows)
      : chain(stages, rows), noise(noise_of(draw, rows)), live_rows(live_rows_of(live)) {}

  /// Calls `work(on, chain, scores)` where the tensor lies.
  template <class Work>
  void run(const call& own, tensor& scores, Work work) const {
    scores.with_scores([&]<class View>(const View& view) {
      chain.visit([&](const auto& stages) {
        own.run([&] { return lk::scratch_bytes(stages, scores.rows(), scores.width()); },
                [&](auto& on) { work(on, stages, lk::padded_rows<View>{view, live_rows}); });
      });
    });
  }
};

}  // namespace llmkit_torch
