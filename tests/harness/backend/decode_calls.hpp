// The operations around a decode loop, with their arguments. `run_decode_call.hpp` compiles those that take no chain.
#pragma once

#include <cstdint>
#include <llmkit/decode/decode_state.hpp>
#include <llmkit/decode/perplexity_sum.hpp>
#include <llmkit/decode/verify_drafts.hpp>
#include <llmkit/stages/dynamic_chain.hpp>
#include <optional>
#include <span>
#include <variant>

#include "backend/any_views.hpp"

namespace llmkit_test {

/// Its logits are floats, since the tests' llmkit::compiled verifies only those.
using any_drafter = lk::drafter<lk::dynamic_chain, lk::row_span<float>>;

struct verify_call {
  lk::ragged_rows drafts = {};
  std::optional<lk::row_span<__nv_bfloat16>> draft_logits = {};  ///< With them, by rejection.
  lk::param<std::uint64_t> seed = 0;
  lk::decode_state state = {};
  lk::tree_outputs out = {};
  std::optional<any_drafter> drafter = {};  ///< In place of `draft_logits`.
  lk::rejection_options options = {};
  std::optional<lk::ragged_rows> parents = {};  ///< With them, the drafts are trees.
};

struct perplexity_call {
  any_id_matrix labels;
  std::variant<std::monostate, lk::row_span<std::uint8_t>, lk::row_span<std::int64_t>> mask = {};
  std::span<lk::perplexity_sum> sum = {};
};

struct advance_call {
  any_ids drawn;
  lk::decode_state state = {};
};

struct pad_mask_call {
  any_ids lengths;
  lk::param<std::uint64_t> step = 0;
  lk::row_span<std::uint8_t> mask = {};
};

struct fill_counts_call {
  lk::token_counts seen = {};
  lk::param<int> slot = 0;
  lk::id_list prompt = {};
  lk::id_list generated = {};
};

using decode_call = std::variant<advance_call, pad_mask_call, fill_counts_call>;

template <class On>
void run_decode_call(On& on, const decode_call& call);

}  // namespace llmkit_test
