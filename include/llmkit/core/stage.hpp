// The stage protocol. Built-in stages and users' stages are written to the same one; docs/protocol.md explains it.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <llmkit/core/checker.hpp>
#include <llmkit/core/cut.hpp>
#include <llmkit/core/stats.hpp>
#include <llmkit/core/touch.hpp>
#include <type_traits>
#include <utility>

namespace llmkit {

/// Where a score lies.
struct coord {
  int row = 0;
  int id = 0;
};

namespace detail {

// What a stage does to a row.

template <class S>
concept map = requires(const S& stage, float score, coord at) {
  { stage(score, at) } -> std::convertible_to<float>;
};

template <class S>
concept touch_map = requires(const S& stage, float score, coord at, tally mentions) {
  { stage(score, at, mentions) } -> std::convertible_to<float>;
};

template <class S, class Cut>
concept asks_for = requires(const S& stage, const row_stats& row) {
  { stage.cut(row) } -> std::same_as<Cut>;
};

template <class S>
concept rule = asks_for<S, row_cut>;

/// A rule whose cut is no prefix in rank order.
template <class S>
concept filter_rule = asks_for<S, band_cut> || asks_for<S, head_cut>;

template <class S>
concept group_rule = asks_for<S, group_cut>;

template <class S>
concept masks = requires(const S& stage, int row) {
  { stage.mask(row) } -> std::same_as<mask_view>;
};

template <class S>
concept adapts = requires(const S& stage, const row_stats& row) { stage.adapt(row); };

/// For a built-in stage whose map depends on more than `row_stats`: `adapt` is called on what `after(survey)` returns.
template <class S>
concept surveys = adapts<S> && requires { requires S::surveys; };

template <class S>
concept updates_state = requires(const S& stage, coord token, float logprob) { stage.after_draw(token, logprob); };

template <class S>
concept spares = requires(const S& stage, coord at) {
  { stage.spares(at) } -> std::convertible_to<bool>;
};

template <class S>
concept may_be_off = requires(const S& stage, int row) {
  { stage.off(row) } -> std::convertible_to<bool>;
};

/// A map that reorders may say that on this row it raises no score. It then runs on a few candidates alone.
template <class S>
concept may_only_lower = (map<S> != touch_map<S>) && requires(const S& stage) {
  { stage.only_lowers() } -> std::convertible_to<bool>;
};

template <class S>
concept acts = map<S> || touch_map<S> || rule<S> || filter_rule<S> || group_rule<S> || masks<S> || adapts<S>;

// What a stage says before that.

template <class S>
concept binds_coin = requires(const S& stage, int row, float coin) { stage.bind(row, coin); };

template <class S>
concept binds = binds_coin<S> || requires(const S& stage, int row) { stage.bind(row); };

template <class S>
concept touches = requires(const S& stage, int row) {
  { stage.touches(row) } -> touch_source;
};

template <class S>
concept bounds_touches = requires(const S& stage) {
  requires std::integral<decltype(stage.max_touches())> || std::same_as<decltype(stage.max_touches()), id_list> ||
               std::same_as<decltype(stage.max_touches()), some_of>;
};

template <class S>
concept checks = requires(const S& stage, const checker& call) { stage.check(call); };

template <class S>
struct bound_type {
  using type = S;
};

template <binds S>
struct bound_type<S> {
  using type = decltype(std::declval<const S&>().bind(0));
};

template <binds S>
  requires binds_coin<S>
struct bound_type<S> {
  using type = decltype(std::declval<const S&>().bind(0, 0.0f));
};

/// What runs on a row: the result of `bind`, or else the stage itself.
template <class S>
using bound_t = typename bound_type<S>::type;

template <adapts S>
using adapted_t = decltype(std::declval<const S&>().adapt(std::declval<const row_stats&>()));

template <touches S>
using source_t = decltype(std::declval<const S&>().touches(0));

inline constexpr std::size_t max_bound_bytes = 32;
inline constexpr std::size_t max_source_bytes = 64;

template <class T, std::size_t Bytes>
concept fits = std::is_trivially_copyable_v<T> && sizeof(T) <= Bytes && alignof(T) <= alignof(std::uint64_t);

/// Whether the engine can keep a copy of it for a row.
template <class S>
concept is_small = fits<S, max_bound_bytes>;

template <class S>
concept has_static_keeps_order = requires { requires !std::is_member_pointer_v<decltype(&S::keeps_order)>; };

template <class S>
concept keeps_order = has_static_keeps_order<S> && static_cast<bool>(S::keeps_order);

template <class S>
concept has_static_is_monotone = requires { requires !std::is_member_pointer_v<decltype(&S::is_monotone)>; };

/// Whether a map that reorders never takes a higher score of an id below a lower score of the same id.
template <class S>
concept is_monotone = has_static_is_monotone<S> && static_cast<bool>(S::is_monotone);

template <class S>
concept has_static_takes_removed = requires { requires !std::is_member_pointer_v<decltype(&S::takes_removed)>; };

template <class S>
concept takes_removed = has_static_takes_removed<S> && static_cast<bool>(S::takes_removed);

template <class S>
concept has_static_only_counts = requires { requires !std::is_member_pointer_v<decltype(&S::only_counts)>; };

template <class S>
concept only_counts = has_static_only_counts<S> && static_cast<bool>(S::only_counts);

template <class S>
concept has_static_gives_way = requires { requires !std::is_member_pointer_v<decltype(&S::gives_way)>; };

/// Whether a row that the chain leaves dead is run again without it.
template <class S>
concept gives_way = has_static_gives_way<S> && static_cast<bool>(S::gives_way);

template <class S>
inline constexpr stats needs_of = stats::all;

template <class S>
concept has_static_needs = requires { requires !std::is_member_pointer_v<decltype(&S::needs)>; };

template <has_static_needs S>
inline constexpr stats needs_of<S> = S::needs;

/// For built-in stages.
template <class S>
inline constexpr bool never_asks_threshold = false;

/// For a built-in map that keeps the order, and takes tens of instructions.
template <class S>
concept is_long_map = requires { requires S::is_long; };

/// Whether a draw changes its state.
template <class Stage>
concept has_state =
    updates_state<bound_t<Stage>> || (adapts<bound_t<Stage>> && updates_state<adapted_t<bound_t<Stage>>>);

/// Whether the row's coin can change what the stage does.
template <class Stage>
LLMKIT_HOST_DEVICE bool tosses_coin([[maybe_unused]] const Stage& stage) {
  if constexpr (requires { stage.ignores_coin(); }) {
    return !stage.ignores_coin();
  } else {
    return binds_coin<Stage>;
  }
}

template <class Stage>
concept may_be_incomplete = requires(const Stage& stage) { stage.is_incomplete(); };

template <class Stage>
concept may_lack_argument = binds_coin<Stage> || may_be_incomplete<Stage>;

/// The device's form of two checks of the host, for the chains that the host does not see.
template <class Stage>
LLMKIT_HOST_DEVICE bool lacks_argument(const Stage& stage, bool has_step) {
  if constexpr (may_be_incomplete<Stage>) {
    if (stage.is_incomplete()) return true;
  }
  return !has_step && tosses_coin(stage);
}

/// Whether what it leaves is a prefix in rank order that a count and a threshold describe.
template <class Bound>
concept keeps_prefix = (map<Bound> || rule<Bound>) && !touch_map<Bound> && (!map<Bound> || keeps_order<Bound>) &&
                       (!rule<Bound> || (only_counts<Bound> && needs_of<Bound> == stats::none));

}  // namespace detail
}  // namespace llmkit
