// The few types of chain that the tests run. llmkit::compiled serves the first two; the others compile kernels.
#pragma once

#include <llmkit/routing.hpp>
#include <llmkit/sampling.hpp>
#include <tuple>
#include <variant>

#include "backend/user_stages.hpp"

namespace llmkit_test {

using lk::dynamic_chain;

/// A chain of each row's own, between two that all rows share.
using spliced_chain = decltype(lk::chain(dynamic_chain{}, std::declval<lk::row_chains>(), dynamic_chain{}));

/// The chain that most users write.
using classic_chain = decltype(lk::temperature(1) | lk::top_k(0) | lk::top_p(1) | lk::min_p(0));

/// What a local app runs.
using ten_stage_chain =
    decltype(lk::chain(lk::repetition_penalty(1, {}), lk::frequency_penalty(0, {}), lk::dry(0, {}), lk::top_n_sigma(0),
                       lk::top_k(0), lk::typical(1), lk::top_p(1), lk::min_p(0), lk::xtc(0, 0), lk::temperature(1)));

/// Has a stage of each kind that a draft's positions must see in order: with a history, a coin and a state.
using draft_chain = decltype(lk::repetition_penalty(1, {}) | lk::temperature(1) | lk::top_k(0) | lk::top_p(1) |
                             lk::xtc(0, 0) | lk::mirostat(0, 0, {}));

/// Users' stages, which are off until they are set.
using users_links =
    std::tuple<user::switched<user::add_table>, user::switched<user::soft_cap>, user::switched<user::top_a>,
               user::favour, user::own_mask, user::fold, user::switched<user::centre_on_mean>, user::remove_below,
               user::echo, user::observe, user::switched<user::near_best>>;

/// Users' stages, with built-in ones before them and a chain of each row's own after them.
inline auto join(const dynamic_chain& before, const users_links& own, const lk::row_chains& after) {
  return std::apply([&](const auto&... link) { return lk::chain(before, link..., after); }, own);
}

using mixed_chain = decltype(join({}, {}, std::declval<lk::row_chains>()));

/// DeepSeek-V3's stages, with any numbers.
using router_chain = decltype(lk::routers::deepseek_v3({}));

template <class... Stages>
auto without_runs(lk::detail::type_set<Stages...>)
    -> lk::detail::union_of<lk::detail::set_if<lk::detail::runs_narrow<Stages>, Stages>...>;

/// The narrow engine runs a `dynamic_chain` only if it routes, but a static chain of nearly any stages. These stand in
/// for all static chains.
using narrow_stages = lk::detail::stage_array<decltype(without_runs(lk::detail::built_in_stages{}))>;
using routing_stages = lk::detail::stage_array<lk::detail::routing_stages>;

/// As `join`, for the narrow engine. It leaves out `user::echo`.
inline auto join_narrow(const narrow_stages& before, const users_links& own, const routing_stages& after) {
  const auto if_narrow = []<class Stage>([[maybe_unused]] const Stage& stage) {
    if constexpr (lk::detail::runs_narrow<Stage>) {
      return stage;
    } else {
      return lk::chain();
    }
  };
  return std::apply([&](const auto&... link) { return lk::chain(before, if_narrow(link)..., after); }, own);
}

using narrow_chain = decltype(join_narrow({}, {}, {}));

using any_chain = std::variant<dynamic_chain, spliced_chain, classic_chain, ten_stage_chain, draft_chain, mixed_chain,
                               router_chain, narrow_chain>;

}  // namespace llmkit_test
