// Chooses what the ranks exchange. It goes by what the host can see of the chain, so all ranks choose alike.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <llmkit/engine/chain/features.hpp>
#include <llmkit/runtime/kernel_chain.hpp>
#include <utility>

namespace llmkit {

/// The most candidates that a rank sends for a row.
inline constexpr int max_candidates = 1024;

enum class shard_protocol : std::uint8_t {
  candidates,  ///< Each rank sends its first entries, and runs the chain on those of all.
  winners,     ///< The ranks exchange their best entries, and then the winners of their own draws.
  whole_rows,  ///< Each rank gets whole rows of a share of the batch, and sends their results.
};

namespace detail {

struct shard_plan {
  shard_protocol protocol = shard_protocol::winners;
  int count = 0;                  ///< For `candidates`.
  bool may_force = false;         ///< For `candidates`: whether a stage before the count may force a token.
  bool needs_peak = false;        ///< For `winners`: whether what a slice keeps depends on the other slices.
  int state_bytes = 0;            ///< For `whole_rows`: the most that a row's built-in stages have.
  bool has_hidden_state = false;  ///< Whether a user's stage has state, which only a draw can update.

  [[nodiscard]] int candidates() const { return count + (may_force ? 1 : 0); }
};

/// What it makes of an entry depends on no other entry.
template <class Bound>
concept is_entrywise = !rule<Bound> && !stats_reader<Bound> && !updates_state<Bound> && !is_choice_edge<Bound>;

/// The library knows where the whole state of its own stages lies.
template <class Stage>
concept shows_state = has_state<Stage> && built_in_stages::contains<Stage>;

template <class Stage>
inline constexpr int state_bytes_of = 0;

template <shows_state Stage>
inline constexpr int state_bytes_of<Stage> = sizeof(*std::declval<const Stage&>().state[0]);

template <class... Stages>
consteval int most_state_bytes(type_set<Stages...> /*stages*/) {
  return std::max({state_bytes_of<Stages>...});
}

/// Visits a chain's stages in order.
class protocol_chooser {
 public:
  /// `most_count` bounds the counts that the host cannot read, unless it is 0.
  explicit protocol_chooser(int most_count) : most_count_(most_count) {}

  [[nodiscard]] shard_plan plan() const {
    shard_plan chosen = plan_;
    chosen.needs_peak = may_have_cut_ || gives_way_;
    if (is_inexact_ || (plan_.count == 0 && (reorders_after_cut_ || plan_.may_force))) {
      chosen.protocol = shard_protocol::whole_rows;
    } else if (plan_.count > 0) {
      chosen.protocol = shard_protocol::candidates;
    }
    return chosen;
  }

  void operator()(const temperature_stage& stage) {
    if (stage.t.is_within(temperature_stage::greedy_below, INFINITY)) return;
    if (stage.t.is_number() && !has_threshold_) return count(1);
    cut();
  }

  void operator()(const top_k_stage& stage) {
    if (!stage.k.is_within(INT32_MIN, 0)) count(stage.k.is_number() ? stage.k[0] : most_count_);
  }

  void operator()(const top_p_stage& stage) {
    if (!stage.p.is_within(1, INFINITY)) require_count();
  }

  void operator()(const min_p_stage& stage) {
    if (stage.p.is_within(-INFINITY, 0)) return;
    if (!stage.options.min_keep.is_within(INT32_MIN, 1)) require_count();
    has_threshold_ = true;
    cut();
  }

  /// The slice that has the forced token adds it to its candidates. There is room for one.
  void operator()(const thinking_budget_stage& stage) {
    if (stage.budget.is_within(INT32_MIN, -1) || plan_.count > 0) return;
    is_inexact_ = is_inexact_ || std::exchange(plan_.may_force, true);
  }

  void operator()(const row_chains& /*hidden*/) {
    plan_.state_bytes += max_stages * most_state_bytes(built_in_stages{});
    require_count();
    is_inexact_ = is_inexact_ || gives_way_before_cut_;
  }

  template <class Stage>
  void operator()(const Stage& /*stage*/) {
    using bound = bound_t<Stage>;
    plan_.state_bytes += state_bytes_of<Stage>;
    plan_.has_hidden_state = plan_.has_hidden_state || (has_state<Stage> && !shows_state<Stage>);
    if constexpr (!is_entrywise<bound>) require_count();
    if (may_have_cut_ && (reordering_map<running_t<bound>> || gives_way<bound>)) reorders_after_cut_ = true;
    // A slice gives way by itself, before the cut. That is too late for a row that only dies after it.
    is_inexact_ = is_inexact_ || gives_way_before_cut_;
    gives_way_ = gives_way_ || gives_way<bound>;
  }

 private:
  void cut() {
    may_have_cut_ = true;
    gives_way_before_cut_ = gives_way_before_cut_ || (gives_way_ && plan_.count == 0);
  }

  void count(int most) {
    cut();
    if (plan_.count > 0) return;
    is_inexact_ = is_inexact_ || has_threshold_ || most == 0 || most > max_candidates;
    plan_.count = most;
  }

  /// For a stage that needs all that is left of a row.
  void require_count() { is_inexact_ = is_inexact_ || plan_.count == 0; }

  shard_plan plan_;
  int most_count_;
  bool is_inexact_ = false;  ///< Whether neither shortcut would give the token of one rank.
  bool may_have_cut_ = false;
  bool has_threshold_ = false;
  bool reorders_after_cut_ = false;  ///< The row then has a new best entry, which would take another exchange.
  bool gives_way_ = false;
  bool gives_way_before_cut_ = false;
};

template <class Chain>
shard_plan plan_shards(const Chain& chain, int most_count) {
  protocol_chooser chooser(most_count);
  link_traits<Chain>::for_each(chain, chooser);
  return chooser.plan();
}

/// Its `for_each` does not keep the order.
inline shard_plan plan_shards(const spliced_chain& chain, int most_count) {
  protocol_chooser chooser(most_count);
  int position = 0;
  link_traits<spliced_chain>::of_array::for_each(chain.stages, [&](const auto& stage) {
    if (position++ == chain.of_row_at) chooser(chain.of_row);
    chooser(stage);
  });
  if (position == chain.of_row_at) chooser(chain.of_row);
  return chooser.plan();
}

}  // namespace detail
}  // namespace llmkit
