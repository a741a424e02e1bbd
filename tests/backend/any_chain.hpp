// The few types of chain that the tests run. Each costs seconds of compiling for every score type and operation.
#pragma once

#include <llmkit/sampling.hpp>
#include <tuple>
#include <variant>

#include "backend/user_stages.hpp"

namespace llmkit_test {

/// The chain that most users write.
using classic_chain = decltype(lk::temperature(1) | lk::top_k(0) | lk::top_p(1) | lk::min_p(0));

/// Users' stages, which are off until they are set, with room for built-in ones before, between and after them.
using mixed_links =
    std::tuple<lk::dynamic_chain,  //
               user::switched<user::add_table>, user::switched<user::soft_cap>, user::switched<user::top_a>,
               lk::dynamic_chain,  //
               user::fold, user::remove_below, user::switched<user::near_best>, lk::dynamic_chain>;

inline auto join(const mixed_links& links) {
  return std::apply([](const auto&... link) { return lk::chain(link...); }, links);
}

using mixed_chain = decltype(join({}));

/// Only `dynamic_chain` is compiled for 16-bit scores.
using any_chain = std::variant<lk::dynamic_chain, classic_chain, mixed_chain>;

}  // namespace llmkit_test
