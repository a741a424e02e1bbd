// Stages that decide which experts stay, apart from what they weigh.
#pragma once

#include <llmkit/core/chain.hpp>
#include <llmkit/core/choice.hpp>
#include <llmkit/core/list.hpp>
#include <llmkit/stages/bias_values.hpp>
#include <llmkit/stages/common.hpp>

namespace llmkit {
namespace detail {

struct bias_stage {
  static constexpr const char* name = "bias";

  struct bound {
    static constexpr bool takes_removed = true;

    value_view values;

    // It has no `off`, so that no branch holds its loads back. To add -0 changes nothing.
    LLMKIT_HOST_DEVICE float operator()(float score, coord at) const {
      return score + (at.id < values.size() ? values[at.id] : -0.0f);
    }
  };

  value_list values;

  [[nodiscard]] LLMKIT_HOST_DEVICE bound bind(int row) const { return {values[row]}; }

  void check(const checker& call) const { require_value_for_each_id(call, "bias: values", values); }
  void arguments(auto& each) { each("values", values); }
};

struct top_groups_stage {
  static constexpr const char* name = "top_groups";
  static constexpr stats needs = stats::none;

  group_choice choice;

  [[nodiscard]] LLMKIT_HOST_DEVICE bool off(int /*row*/) const { return choice.keep == choice.groups; }
  [[nodiscard]] LLMKIT_HOST_DEVICE group_cut cut(const row_stats& /*row*/) const { return keep_groups(choice); }

  void check(const checker& call) const { call.require(name, choice); }
  void arguments(auto& each) {
    each("groups", choice.groups);
    each("keep", choice.keep);
    each("best", choice.best, 2);
    each("zero_rejected", choice.zero_rejected, false);
  }
};

struct pick_stage {
  static constexpr const char* name = "pick";

  struct countdown {
    id_view ids;

    [[nodiscard]] LLMKIT_HOST_DEVICE int size() const { return ids.size(); }
    [[nodiscard]] LLMKIT_HOST_DEVICE touch operator[](int i) const { return {ids[i], static_cast<float>(size() - i)}; }
  };

  struct bound {
    LLMKIT_HOST_DEVICE float operator()(float /*score*/, coord /*at*/, tally places) const { return places.largest; }
    LLMKIT_HOST_DEVICE float operator()(float /*score*/, coord /*at*/) const { return removed; }
  };

  id_list ids;

  [[nodiscard]] LLMKIT_HOST_DEVICE static bound bind(int /*row*/) { return {}; }
  [[nodiscard]] LLMKIT_HOST_DEVICE countdown touches(int row) const { return {ids[row]}; }
  [[nodiscard]] id_list max_touches() const { return ids; }

  void check(const checker& call) const { call.require("pick: ids", ids); }
  void arguments(auto& each) { each("ids", ids); }
};

}  // namespace detail

/// Adds `values[id]` to each score. `values` is a list, or a pointer to a row's width of floats. Off for a row that has
/// none.
LLMKIT_HOST_DEVICE constexpr auto bias(const bias_values& values) { return chain(detail::bias_stage{values}); }

/// Keeps the best groups. Off if it keeps them all.
LLMKIT_HOST_DEVICE constexpr auto top_groups(group_choice choice) { return chain(detail::top_groups_stage{choice}); }

/// Keeps the listed ids, with scores that count down to 1, so that they rank in the list's order. It belongs in a
/// `choose_by`. Off for a row whose list is empty, or that has none.
LLMKIT_HOST_DEVICE constexpr auto pick(const id_list& ids) { return chain(detail::pick_stage{ids}); }

/// Keeps what `inner` keeps, with the scores from before it. `route` lists them in the order that `inner` leaves.
///
/// It counts as two stages more than `inner`, which cannot hold another `choose_by`.
template <class Chain>
LLMKIT_HOST_DEVICE constexpr auto choose_by(const Chain& inner) {
  return llmkit::chain(detail::choice_start{}, inner, detail::choice_end{});
}

}  // namespace llmkit
