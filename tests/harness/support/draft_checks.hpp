// Random checks of the verification of drafts, against plain decoding.
#pragma once

#include <optional>
#include <vector>

#include "support/decode_checks.hpp"

namespace llmkit_test {

/// The numbers of a `draft_chain`. By default every stage is off.
struct draft_settings {
  float penalty = 1;
  float temperature = 1;
  int k = 0;
  float p = 1;
  float xtc_probability = 0;
  bool has_mirostat = false;

  [[nodiscard]] draft_chain chain(const lk::history& past, std::span<lk::mirostat_state> states, arena& memory) const;
  [[nodiscard]] dynamic_chain chain(const lk::history& past) const;  ///< Without mirostat.
};

struct verdicts {
  token_list accepted;
  token_list next;
  std::vector<lk::row_status> status;
  std::vector<sequence_data> sequences;
  std::vector<float> mirostat_mus;

  bool operator==(const verdicts&) const = default;
};

struct draft_case {
  loop_case loop = {};
  draft_settings settings = {};
  matrix logits = {};        ///< `length() + 1` rows for each sequence.
  token_list drafts = {};    ///< Sequence after sequence.
  matrix draft_logits = {};  ///< Exact in bfloat16. With them, it is verified by rejection.
  std::uint64_t seed = 1;
  std::optional<draft_settings> drafter = {};  ///< The chain that the draft was drawn with, from `seed`.
  bool drafts_with_state_noise = false;        ///< Or else with plain steps from 0.
  bool is_dynamic = false;                     ///< Whether the chain is verified as a `dynamic_chain`.

  [[nodiscard]] int length() const { return static_cast<int>(drafts.size()) / loop.rows(); }
};

verdicts verify(backend& on, const draft_case& call);

/// What `sample` and `advance` give, a position at a time, for as long as the drafts match.
verdicts decode_plainly(backend& on, const draft_case& call);

/// Its drafts are those of plain decoding, with a fault here and there.
draft_case random_drafts(backend& on, dice& random, int width);

/// Gives the case draft logits that resemble the target's.
void add_draft_logits(draft_case& call, dice& random);

/// Checks what holds for any outcome of rejection sampling, and returns it.
verdicts check_rejection(backend& on, const draft_case& call);

}  // namespace llmkit_test
