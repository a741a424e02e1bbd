// Verifies drafts and trees that are plain data, and works out from plain decoding what that must give.
#pragma once

#include <cstdint>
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
  std::vector<sequence_data> sequences = {};
  std::vector<float> mirostat_mus = {};
  token_list paths = {};  ///< Of trees.

  bool operator==(const verdicts&) const = default;
};

/// Its lists go sequence after sequence.
struct draft_case {
  loop_case loop = {};
  draft_settings settings = {};
  matrix logits = {};        ///< `nodes()` rows for each sequence.
  token_list drafts = {};    ///< In a tree, node 0 has an entry too.
  matrix draft_logits = {};  ///< Exact in bfloat16. With them, it is verified by rejection.
  token_list target_ids = {};
  bool by_block = false;
  token_list parents = {};  ///< With them, the drafts are trees.
  int path_width = 0;
  std::uint64_t seed = 1;
  std::optional<draft_settings> drafter = {};  ///< The chain that the draft was drawn with, from `seed`.
  bool drafts_with_state_noise = false;        ///< Or else with plain steps from 0.
  bool is_ragged = false;                      ///< Whether the padding at the end of each draft is left out.

  // With any of these the chain is a `dynamic_chain`, which has no mirostat unless that is on.
  bool is_dynamic = false;
  std::vector<std::vector<std::uint32_t>> masks = {};  ///< For each row of `logits`.
  bool reads_all_history = false;  ///< Whether it has every other kind of stage that reads a history.
  bool has_counts = false;         ///< Whether a penalty reads token counts.

  [[nodiscard]] bool is_tree() const { return !parents.empty(); }
  [[nodiscard]] int length() const { return static_cast<int>(drafts.size()) / loop.rows(); }
  [[nodiscard]] int nodes() const { return length() + (is_tree() ? 0 : 1); }
};

verdicts verify(backend& on, const draft_case& padded);

/// What `sample` and `advance` give, a position at a time, for as long as the drafts match.
verdicts decode_plainly(backend& on, const draft_case& call);

/// Checks what holds for any outcome of rejection sampling, and returns it. The case has no `target_ids`, and a
/// drafter only with every stage off.
verdicts check_rejection(backend& on, const draft_case& call);

}  // namespace llmkit_test
