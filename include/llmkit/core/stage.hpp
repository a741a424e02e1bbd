// The stage protocol. Built-in stages and users' stages are written to the same one; docs/stages.md explains it.
#pragma once

#include <cmath>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <llmkit/core/checker.hpp>
#include <llmkit/core/cut.hpp>
#include <type_traits>

namespace llmkit {

/// Where a score lies.
struct coord {
  int row = 0;
  int id = 0;
};

/// What a rule is told about the row that the stages before it left.
struct row_stats {
  int index = 0;        ///< The row's number in the batch.
  float max = NAN;      ///< The best score.
  float log_sum = NAN;  ///< `ln(sum(exp(score)))`, so that `score - log_sum` is a log-probability.
};

/// The statistics that a rule reads, as a set of flags; by default `max | log_sum`. The others may be NaN.
enum class stats : std::uint32_t { none = 0, max = 1, log_sum = 2 };

LLMKIT_HOST_DEVICE constexpr stats operator|(stats a, stats b) {
  return static_cast<stats>(static_cast<std::uint32_t>(a) | static_cast<std::uint32_t>(b));
}

namespace detail {

template <class S>
concept map = requires(const S& stage, float score, coord at) {
  { stage(score, at) } -> std::convertible_to<float>;
};

template <class S>
concept rule = requires(const S& stage, const row_stats& row) {
  { stage.cut(row) } -> std::same_as<row_cut>;
};

template <class S>
concept binds = requires(const S& stage, int row) { stage.bind(row); };

template <class S>
concept may_be_off = requires(const S& stage, int row) {
  { stage.off(row) } -> std::convertible_to<bool>;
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

/// What runs on a row: the result of `bind`, or else the stage itself.
template <class S>
using bound_t = typename bound_type<S>::type;

inline constexpr std::size_t max_bound_bytes = 16;

/// Whether the engine can keep a copy of it for a row.
template <class S>
concept is_small = sizeof(S) <= max_bound_bytes && alignof(S) <= alignof(std::uint64_t);

template <class S>
concept has_static_keeps_order = requires { requires !std::is_member_pointer_v<decltype(&S::keeps_order)>; };

template <class S>
concept keeps_order = has_static_keeps_order<S> && static_cast<bool>(S::keeps_order);

template <class S>
concept reorders = map<S> && !keeps_order<S>;

template <class S>
inline constexpr stats needs_of = stats::max | stats::log_sum;

template <class S>
concept has_static_needs = requires { requires !std::is_member_pointer_v<decltype(&S::needs)>; };

template <has_static_needs S>
inline constexpr stats needs_of<S> = S::needs;

template <class S>
inline constexpr bool needs_log_sum = (needs_of<S> | stats::log_sum) == needs_of<S>;

/// Instantiated for every stage of a chain, to say in one line what a struct lacks.
template <class S>
consteval bool diagnose_stage() {
  using bound = bound_t<S>;
  static_assert(map<bound> || rule<bound>,
                "a stage needs `float operator()(float, coord) const` or `row_cut cut(const row_stats&) const`");
  static_assert(
      rule<bound> || !requires { &bound::cut; }, "a stage's `cut` must be const and return what `keep_...` returns");
  static_assert(
      map<bound> || !requires { &bound::operator(); }, "a stage's call must be `float operator()(float, coord) const`");
  static_assert(may_be_off<bound> || !requires { &bound::off; }, "a stage's `off` must be `bool off(int row) const`");
  static_assert(binds<S> || !requires { &S::bind; }, "a stage's `bind` must be `auto bind(int row) const`");
  static_assert(checks<S> || !requires { &S::check; }, "a stage's `check` must be `void check(const checker&) const`");
  static_assert(
      has_static_keeps_order<bound> || !requires { &bound::keeps_order; }, "a stage's `keeps_order` must be static");
  static_assert(has_static_needs<bound> || !requires { &bound::needs; }, "a stage's `needs` must be static");
  static_assert(!binds<S> || !(map<S> || rule<S> || may_be_off<S> || has_static_keeps_order<S> || has_static_needs<S>),
                "a stage with `bind` has `check` and nothing else; the other members belong to what `bind` returns");
  static_assert(!binds<S> || !(checks<bound> || binds<bound>),
                "what `bind` returns has no `check` or `bind` of its own");
  static_assert(std::is_trivially_copyable_v<S> && std::is_trivially_copyable_v<bound>,
                "a stage must be trivially copyable: it travels as a kernel argument");
  static_assert(!binds<S> || is_small<bound>, "what a stage's `bind` returns must fit 16 bytes");
  return true;
}

}  // namespace detail
}  // namespace llmkit
