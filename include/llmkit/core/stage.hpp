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

/// The statistics that a rule reads, as a set of flags. Those that it does not name may be NaN.
enum class stats : std::uint32_t { none = 0, max = 1, log_sum = 2, all = ~std::uint32_t{0} };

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
  { stage.cut(row) } -> std::same_as<cut>;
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

template <class S>
concept keeps_order = requires { requires S::keeps_order; };

template <class S>
concept reorders = map<S> && !keeps_order<S>;

template <class S>
inline constexpr stats needs_of = stats::all;

template <class S>
  requires requires { S::needs; }
inline constexpr stats needs_of<S> = S::needs;

template <class S>
inline constexpr bool needs_log_sum = (needs_of<S> | stats::log_sum) == needs_of<S>;

/// Instantiated for every stage of a chain, to say in one line what a struct lacks.
template <class S>
consteval bool diagnose_stage() {
  using bound = bound_t<S>;
  static_assert(map<bound> || rule<bound>,
                "a stage needs `float operator()(float, coord) const` or `cut cut(const row_stats&) const`");
  static_assert(
      rule<bound> || !requires { &bound::cut; }, "a stage's `cut` must be const and return what `keep_...` returns");
  static_assert(
      map<bound> || !requires { &bound::operator(); }, "a stage's call must be `float operator()(float, coord) const`");
  static_assert(may_be_off<bound> || !requires { &bound::off; }, "a stage's `off` must be `bool off(int row) const`");
  static_assert(!binds<S> || !may_be_off<S>, "`off` belongs to what `bind` returns");
  static_assert(std::is_trivially_copyable_v<S> && std::is_trivially_copyable_v<bound>,
                "a stage must be trivially copyable: it travels as a kernel argument");
  static_assert(!binds<S> || (sizeof(bound) <= max_bound_bytes && alignof(bound) <= alignof(std::uint64_t)),
                "what a stage's `bind` returns must fit 16 bytes");
  return true;
}

}  // namespace detail
}  // namespace llmkit
