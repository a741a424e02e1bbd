// Stages that remove given ids.
#pragma once

#include <cstdint>
#include <llmkit/core/chain.hpp>
#include <llmkit/core/history.hpp>
#include <llmkit/core/list.hpp>
#include <llmkit/stages/common.hpp>

namespace llmkit {
namespace detail {

struct remove_touched {
  static constexpr bool is_monotone = true;

  [[nodiscard]] LLMKIT_HOST_DEVICE static bool only_lowers() { return true; }
  LLMKIT_HOST_DEVICE float operator()(float /*score*/, coord /*at*/, tally /*mentions*/) const { return removed; }
};

struct remove_untouched {
  static constexpr bool is_monotone = true;

  LLMKIT_HOST_DEVICE float operator()(float score, coord /*at*/, tally /*mentions*/) const { return score; }
  LLMKIT_HOST_DEVICE float operator()(float /*score*/, coord /*at*/) const { return removed; }
};

template <bool Allows>
struct listed_stage {
  static constexpr const char* name = Allows ? "allow" : "ban";

  id_list ids;

  [[nodiscard]] LLMKIT_HOST_DEVICE static auto bind(int /*row*/) {
    return std::conditional_t<Allows, remove_untouched, remove_touched>{};
  }
  [[nodiscard]] LLMKIT_HOST_DEVICE each_id touches(int row) const { return {ids[row]}; }
  [[nodiscard]] id_list max_touches() const { return ids; }

  void check(const checker& call) const { call.require(Allows ? "allow: ids" : "ban: ids", ids); }
  void arguments(auto& each) { each("ids", ids); }
};

using ban_stage = listed_stage<false>;
using allow_stage = listed_stage<true>;

struct min_tokens_stage {
  static constexpr const char* name = "min_tokens";

  struct bound : remove_touched {
    static constexpr bool gives_way = true;
  };

  param<int> count;
  id_list ids;
  history past;

  [[nodiscard]] LLMKIT_HOST_DEVICE static bound bind(int /*row*/) { return {}; }

  [[nodiscard]] LLMKIT_HOST_DEVICE bool is_incomplete() const {
    return !past.prompt_length.given() && !count.is_within(INT32_MIN, 0);
  }
  [[nodiscard]] LLMKIT_HOST_DEVICE each_id touches(int row) const {
    const id_view so_far = past.generated(row);
    return {so_far.given() && so_far.size() < count[row] ? ids[row] : id_view()};
  }
  [[nodiscard]] id_list max_touches() const { return ids; }

  void check(const checker& call) const {
    call.require("min_tokens: count", count);
    call.require("min_tokens: ids", ids);
    call.require("min_tokens: history", past);
    if (is_incomplete()) checker::require_prompt_length(name, past.prompt_length);
  }
  void arguments(auto& each) {
    each("count", count);
    each("ids", ids);
    each("history", past);
  }
};

struct bitmask_stage {
  static constexpr const char* name = "bitmask";
  static constexpr bool divides_plainly = true;

  mask_list words;

  [[nodiscard]] LLMKIT_HOST_DEVICE mask_view mask(int row) const { return words[row]; }

  void check(const checker& call) const { call.require("bitmask: words", words); }
  void arguments(auto& each) { each("words", words); }
};

}  // namespace detail

/// Removes the listed ids.
LLMKIT_HOST_DEVICE constexpr auto ban(const id_list& ids) { return chain(detail::ban_stage{ids}); }

/// Removes all but the listed ids. Off for a row whose list is empty, or that has none.
LLMKIT_HOST_DEVICE constexpr auto allow(const id_list& ids) { return chain(detail::allow_stage{ids}); }

/// Removes `ids` until the row has generated `count` tokens. A row that the whole chain leaves dead is run without it.
LLMKIT_HOST_DEVICE constexpr auto min_tokens(param<int> count, const id_list& ids, const history& past) {
  return chain(detail::min_tokens_stage{count, ids, past});
}

/// Keeps the ids whose bit is set, in the layout of XGrammar and llguidance. Ids past the mask are removed. Off for a
/// row that has no mask.
LLMKIT_HOST_DEVICE constexpr auto bitmask(const mask_list& words) { return chain(detail::bitmask_stage{words}); }

}  // namespace llmkit
