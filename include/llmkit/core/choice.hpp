// The two stages between which `choose_by` puts its inner chain. So a chain stays flat, and costs no recursion.
#pragma once

#include <concepts>
#include <llmkit/core/config.hpp>
#include <llmkit/core/stage.hpp>

namespace llmkit::detail {

/// As a map it changes nothing. The engine sets a copy of the scores aside at the start, and at the end swaps the live
/// ones with it. What is then aside gives the order in which `route` lists them.
template <bool Starts>
struct choice_edge {
  static constexpr const char* name = "choose_by";

  LLMKIT_HOST_DEVICE float operator()(float score, coord /*at*/) const { return score; }
};

using choice_start = choice_edge<true>;
using choice_end = choice_edge<false>;

template <class S>
concept is_choice_edge = std::same_as<S, choice_start> || std::same_as<S, choice_end>;

}  // namespace llmkit::detail
