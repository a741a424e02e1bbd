// Each stage, as the library's and as the reference's.
//
// To test a new stage, define it in stages/, and give it a line in random_stages.cpp and in cases/stages.cpp.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "backend/arena.hpp"
#include "backend/stored_matrix.hpp"
#include "reference/row.hpp"
#include "support/argument.hpp"
#include "support/chain_builder.hpp"
#include "support/table.hpp"

namespace llmkit_test {

struct stage {
  std::string name;
  std::function<void(chain_builder& chain, arena& memory)> build;
  std::function<void(reference::row& row)> expect;
  bool keeps_merged_order = true;  ///< False if the engine may rank by another score in a chain that has this stage.
  bool is_users = false;
  matrix state = {};  ///< The fields of each row's state before a call, if it has any.

  // What decides whether `route` takes it, and on which engine.
  int needs_experts = 0;
  lk::group_choice groups = {};
  bool searches_history = false;

  bool gives_way = false;  ///< Whether a row that dies is run again without it.
};

// stages/cuts.cpp
stage temperature(const argument<float>& t);
stage dynamic_temperature(const argument<float>& t, const argument<float>& delta, const argument<float>& exponent = 1);
stage top_k(const argument<int>& k);
stage top_p(const argument<float>& p, const argument<int>& min_keep = 1, lk::crossing entry = lk::crossing::keep);
stage min_p(const argument<float>& p, const argument<int>& min_keep = 1);
stage above(const argument<float>& threshold);
stage typical(const argument<float>& p, const argument<int>& min_keep = 1);
stage epsilon_cutoff(const argument<float>& epsilon, const argument<int>& min_keep = 1);
stage eta_cutoff(const argument<float>& epsilon, const argument<int>& min_keep = 1);
stage top_n_sigma(const argument<float>& n);
stage xtc(const argument<float>& threshold, const argument<float>& probability, const id_table& protected_ids = {});

// stages/touches.cpp
struct window {
  argument<int> sustain = -1;
  argument<int> decay = 0;
  bool skip_prompt = false;

  // If these are set, the library gets `token_counts` of this size in place of the history.
  int counted_rows = 0;
  int counted_ids = 0;
};

struct dry_options {
  argument<float> base = 1.75f;
  argument<int> allowed_length = 2;
  argument<int> last_n = -1;
  id_table breakers = {};
  std::optional<id_table> breaker_ends = {};
};

struct thinking_markers {
  id_table open = {};
  id_table close = {};
  id_table message = {};
};

stage logit_bias(const id_table& ids, const value_table& values);
stage ban(const id_table& ids);
stage allow(const id_table& ids);
stage bitmask(const mask_table& words);
stage repetition_penalty(const argument<float>& penalty, const history& past, const window& options = {});
stage presence_penalty(const argument<float>& penalty, const history& past, const window& options = {});
stage frequency_penalty(const argument<float>& penalty, const history& past, const window& options = {});
stage dry(const argument<float>& multiplier, const history& past, const dry_options& options = {});
stage no_repeat_ngram(const argument<int>& n, const history& past);
stage sequence_bias(const id_table& sequences, const id_table& ends, const value_table& biases, const history& past);
stage min_tokens(const argument<int>& count, const id_table& ids, const history& past);
stage thinking_budget(const argument<int>& budget, const thinking_markers& markers, const history& past);

// stages/feedback.cpp. `state` has two fields for each row, as the library's has.
stage mirostat(const argument<float>& tau, const argument<float>& eta, const matrix& state);
stage adaptive_p(const argument<float>& target, const argument<float>& decay, const matrix& state);

inline matrix fresh_states(int rows) { return matrix(rows, {0, 0}); }

// stages/routing.cpp. A `choose_by` is the stages between a `start_choice` and an `end_choice`.
stage sigmoid();
stage softmax();
stage sqrt_softplus();
stage normalize(const argument<float>& epsilon = 1e-20f);
stage clamped_normalize(const argument<float>& min_sum);
stage scale(const argument<float>& factor);
stage scale_each(const value_table& factors);
stage softcap(const argument<float>& cap);
stage sparse_mixer(const argument<float>& jitter = 0.01f);
stage bias(const value_table& values);
stage best_groups(lk::group_choice choice);  // with the library's name, calls would be ambiguous
stage pick(const id_table& ids);
stage start_choice();
stage end_choice();

// stages/users.cpp, in the order in which a chain may hold them. Those with `on` are off for the rows where it is 0.
stage add_table(const matrix& values, const argument<int>& on = 1);
stage soft_cap(float cap, const argument<int>& on = 1);
stage top_a(const argument<float>& a, const argument<int>& on = 1);
stage favour(const id_table& ids, float others_lose);
stage own_mask(const mask_table& words);
stage fold(const argument<float>& centre);
stage centre_on_mean(const argument<int>& on = 1);
stage remove_below(const argument<float>& limit);
stage echo(const history& past, const id_table& breakers = {}, int at_least = 1, int at_most = INT32_MAX);
stage observe(int rows);
stage near_best(float distance, int min_keep, const argument<int>& on = 1);

}  // namespace llmkit_test
