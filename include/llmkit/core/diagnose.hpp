// Says in one line what a struct lacks to be a stage.
#pragma once

#include <llmkit/core/stage.hpp>
#include <type_traits>

namespace llmkit::detail {

/// A data member may have any name.
template <class Pointer>
concept is_function = std::is_member_function_pointer_v<Pointer>;

/// For what runs on a row: a stage, or what its `bind` or `adapt` returns.
template <class S>
consteval void diagnose_action() {
  static_assert(acts<S>,
                "a stage needs `float operator()(float, coord) const` or `row_cut cut(const row_stats&) const`, "
                "or else `mask` or `adapt`");
  static_assert(
      rule<S> || filter_rule<S> || group_rule<S> || !requires { &S::cut; },
      "a stage's `cut` must be const and return what `keep_...` returns");
  static_assert(
      map<S> || touch_map<S> || !requires { &S::operator(); },
      "a stage's call must be `float operator()(float, coord) const`, with a `tally` too if it has `touches`");
  static_assert(map<S> || !std::is_invocable_v<S&, float, coord>, "a stage's call must be const, and return a float");
  static_assert(touch_map<S> || !std::is_invocable_v<S&, float, coord, tally>,
                "a stage's call with a `tally` must be const, and return a float");
  static_assert(may_be_off<S> || !requires { &S::off; }, "a stage's `off` must be `bool off(int row) const`");
  static_assert(
      masks<S> || !requires { requires is_function<decltype(&S::mask)>; },
      "a stage's `mask` must be `mask_view mask(int row) const`");
  static_assert(
      adapts<S> || !requires { requires is_function<decltype(&S::adapt)>; },
      "a stage's `adapt` must be `auto adapt(const row_stats&) const`");
  static_assert(
      updates_state<S> || !requires { &S::after_draw; },
      "a stage's `after_draw` must be `void after_draw(coord, float logprob) const`");
  static_assert((spares<S> && asks_for<S, head_cut>) || !requires { requires is_function<decltype(&S::spares)>; },
                "a stage's `spares` must be `bool spares(coord) const`, and its cut `keep_last_within`");
  static_assert(
      may_only_lower<S> || !requires { &S::only_lowers; },
      "a stage's `only_lowers` must be `bool only_lowers() const`, beside one call: with a `tally`, or without");
  static_assert(has_static_keeps_order<S> || !requires { &S::keeps_order; }, "a stage's `keeps_order` must be static");
  static_assert(has_static_is_monotone<S> || !requires { &S::is_monotone; }, "a stage's `is_monotone` must be static");
  static_assert(
      has_static_takes_removed<S> || !requires { &S::takes_removed; }, "a stage's `takes_removed` must be static");
  static_assert(has_static_only_counts<S> || !requires { &S::only_counts; }, "a stage's `only_counts` must be static");
  static_assert(has_static_gives_way<S> || !requires { &S::gives_way; }, "a stage's `gives_way` must be static");
  static_assert(has_static_needs<S> || !requires { &S::needs; }, "a stage's `needs` must be static");
  static_assert(!touch_map<S> || !keeps_order<S>, "a stage with `touches` cannot promise `keeps_order`");
  static_assert(
      int{map<S> || rule<S> || touch_map<S>} + int{filter_rule<S> || group_rule<S>} + int{masks<S>} + int{adapts<S>} <=
          1,
      "a stage with `mask`, `adapt` or a cut that is no `row_cut` is no map or other rule; chain two stages");
  static_assert(!updates_state<S> || map<S> || rule<S> || touch_map<S>,
                "`after_draw` belongs to a map, or a rule with a `row_cut`");
  static_assert(std::is_trivially_copyable_v<S>, "a stage must be trivially copyable: it travels as a kernel argument");
}

template <class S>
consteval bool diagnose_stage() {
  using bound = bound_t<S>;
  diagnose_action<bound>();
  static_assert(binds<S> || !requires { &S::bind; }, "a stage's `bind` must be `auto bind(int row) const`");
  static_assert(checks<S> || !requires { &S::check; }, "a stage's `check` must be `void check(const checker&) const`");
  if constexpr (binds<S>) {
    static_assert(
        !(acts<S> || updates_state<S> || may_be_off<S> || requires { &S::only_lowers; } || has_static_keeps_order<S> ||
          has_static_is_monotone<S> || has_static_takes_removed<S> || has_static_only_counts<S> ||
          has_static_gives_way<S> || has_static_needs<S>),
        "a stage with `bind` has `check` and nothing else that acts; those members belong to what `bind` returns");
    static_assert(!(checks<bound> || binds<bound> || touches<bound>),
                  "what `bind` returns has no `check`, `touches` or `bind` of its own");
    static_assert(std::is_trivially_copyable_v<S>,
                  "a stage must be trivially copyable: it travels as a kernel argument");
    static_assert(is_small<bound>, "what a stage's `bind` returns must fit 32 bytes");
  }
  if constexpr (adapts<bound>) {
    using adapted = adapted_t<bound>;
    diagnose_action<adapted>();
    static_assert((map<adapted> || rule<adapted>) && !touch_map<adapted> && is_small<adapted>,
                  "what a stage's `adapt` returns must be a map, or a rule with a `row_cut`, of up to 32 bytes");
  }
  static_assert(touches<S> || !touch_map<bound>,
                "a stage that takes a `tally` needs `auto touches(int row) const`, whose result has `size()` and "
                "`touch operator[](int)`");
  static_assert(
      touches<S> || !requires { requires is_function<decltype(&S::touches)>; },
      "a stage's `touches` must be const, and return a source such as `each_id{ids}`");
  if constexpr (touches<S>) {
    static_assert(touch_map<bound>, "a stage with `touches` needs `float operator()(float, coord, tally) const`");
    static_assert(bounds_touches<S>,
                  "a stage with `touches` needs `max_touches() const`, giving a number or an `id_list`");
    static_assert(fits<source_t<S>, max_source_bytes>,
                  "what a stage's `touches` returns must be trivially copyable, and fit 64 bytes");
  }
  return true;
}

}  // namespace llmkit::detail
