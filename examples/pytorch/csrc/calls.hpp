// An operator's work in llmkit's terms. Its kernels are those of llmkit::compiled.
#pragma once

#include <cstdint>
#include <llmkit/llmkit.hpp>

namespace llmkit_torch {

namespace lk = llmkit;

/// What every operation reads.
struct inputs {
  const void* scores = nullptr;
  std::int64_t rows = 0;
  std::int64_t width = 0;
  std::int64_t stride = 0;
  lk::param<int> live_rows;
  lk::rng noise;
  lk::dynamic_chain chain;
};

struct sample_call {
  lk::sample_outputs out;

  void run(auto& on, const inputs& in, const auto& scores) const { lk::sample(on, in.chain, scores, in.noise, out); }
};

struct score_call {
  const std::int64_t* tokens = nullptr;
  lk::score_outputs out;

  void run(auto& on, const inputs& in, const auto& scores) const {
    lk::score_tokens(on, in.chain, scores, in.noise, tokens, out);
  }
};

struct route_call {
  lk::route_outputs out;

  void run(auto& on, const inputs& in, const auto& scores) const { lk::route(on, in.chain, scores, in.noise, out); }
};

struct select_call {
  lk::param<int> starts;
  lk::param<int> lengths;
  lk::index_outputs out;

  void run(auto& on, const inputs& in, const auto& scores) const {
    lk::select(on, in.chain, lk::windows(scores, starts, lengths), in.noise, out);
  }
};

template <class Score, class On, class Call>
void run(On& on, const inputs& in, const Call& call) {
  const auto scores = lk::rows(static_cast<const Score*>(in.scores), in.rows, in.width, in.stride);
  call.run(on, in, lk::padded_rows<lk::row_span<const Score>>{scores, in.live_rows});
}

}  // namespace llmkit_torch
