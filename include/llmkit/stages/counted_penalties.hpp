// The three penalties, from running counts in place of a history.
#pragma once

#include <concepts>
#include <cstdint>
#include <llmkit/core/keys.hpp>
#include <llmkit/core/token_counts.hpp>
#include <llmkit/stages/penalties.hpp>

namespace llmkit {
namespace detail {

using penalty_effects = type_set<repetition, subtraction<false>, subtraction<true>>;

/// It serves all three penalties, so that a kernel has one map for them.
struct counted_penalty {
  static constexpr bool is_monotone = true;

  void* counts = nullptr;
  void* prompt = nullptr;
  int width = 0;  ///< 0 if the stage is off.
  int prompt_words = 0;
  float penalty = 0;
  std::uint16_t count_bytes = 0;
  std::uint16_t effect = 0;  ///< Its position in `penalty_effects`.

  [[nodiscard]] LLMKIT_HOST_DEVICE bool off(int /*row*/) const { return width == 0; }
  [[nodiscard]] LLMKIT_HOST_DEVICE bool only_lowers() const { return penalty > (has<repetition>() ? 1 : 0); }

  LLMKIT_HOST_DEVICE float operator()(float score, coord at) const {
    const std::uint32_t count = of_id()[at.id];
    if ((count | (prompt_from(at.id) & 1)) != 0) {
      with_effect([&](auto change) { score = change(score, at, tally{1, static_cast<float>(count)}); });
    }
    return score;
  }

  /// The call, for quads of adjacent ids. Most of a row has not been seen, and costs only the loads.
  template <int Count, class IdAt>
  LLMKIT_DETAIL_INLINE void map_quads(float (&scores)[Count], IdAt id_at) const {
    std::uint32_t in_prompt[Count / 4];
    std::uint32_t count[Count];
    LLMKIT_DETAIL_UNROLL
    for (int i = 0; i < Count; i += 4) in_prompt[i / 4] = prompt_from(id_at(i)) & 15;
    of_id().read_quads(count, id_at);

    std::uint32_t any = 0;
    LLMKIT_DETAIL_UNROLL
    for (int i = 0; i < Count; ++i) any |= count[i] | in_prompt[i / 4];
    if (any == 0) return;
    with_effect([&](auto change) {
      LLMKIT_DETAIL_UNROLL
      for (int i = 0; i < Count; ++i) {
        if ((count[i] | (in_prompt[i / 4] >> i % 4 & 1)) == 0 || scores[i] == removed) continue;
        scores[i] = clean(change(scores[i], coord{}, tally{1, static_cast<float>(count[i])}));
      }
    });
  }

 private:
  [[nodiscard]] LLMKIT_HOST_DEVICE integer_row of_id() const { return {counts, width, count_bytes}; }

  /// The prompt's bits from `id` to the end of its word.
  [[nodiscard]] LLMKIT_HOST_DEVICE std::uint32_t prompt_from(int id) const {
    const auto at = static_cast<unsigned>(id);
    return integer_row{prompt, prompt_words, 4}[static_cast<int>(at / 32)] >> at % 32;
  }

  template <class Use>
  LLMKIT_DETAIL_INLINE void with_effect(Use use) const {
    if (has<repetition>()) return use(repetition{penalty});
    has<subtraction<true>>() ? use(subtraction<true>{penalty}) : use(subtraction<false>{penalty});
  }

  template <class Effect>
  [[nodiscard]] LLMKIT_HOST_DEVICE bool has() const {
    return effect == penalty_effects::index_of<Effect>;
  }
};

template <class Effect>
struct counted_penalty_stage {
  static constexpr const char* name = Effect::name;

  param<float> penalty;
  token_counts seen;
  penalty_options options;

  [[nodiscard]] LLMKIT_HOST_DEVICE counted_penalty bind(int row) const {
    const typename penalty_stage<Effect>::bound own{{penalty.value_or(row, Effect{}.penalty)}};
    const integer_row counts = seen.generated[row];
    const integer_row prompt = seen.prompt[row];
    return {counts.data,
            prompt.data,
            own.off(row) ? 0 : counts.size,
            options.skip_prompt ? 0 : prompt.size,
            own.penalty,
            static_cast<std::uint16_t>(counts.element_bytes),
            penalty_effects::index_of<Effect>};
  }

  /// Whether it asks for more than the counts can tell.
  [[nodiscard]] LLMKIT_HOST_DEVICE bool is_incomplete() const {
    return !seen.generated.given() || has_window() || misreads_prompt();
  }

  void check(const checker& call) const {
    call.require(name, penalty, Effect::expected, Effect::is_valid);
    call.require(text_of(name, ": the token_counts"), seen);
    if (has_window()) refuse(name, ": token_counts have no positions, so sustain and decay need a history");
    if (!misreads_prompt()) return;
    if (counts_prompt) refuse(name, ": token_counts do not count the prompt; set skip_prompt, or give a history");
    refuse(name, ": the token_counts have no table in `prompt`; give them one, or set skip_prompt");
  }

  void arguments(auto& each) {
    each("penalty", penalty);
    each("counts", seen);
    each("sustain", options.sustain, -1);
    each("decay", options.decay, 0);
    each("skip_prompt", options.skip_prompt, false);
  }

 private:
  static constexpr bool counts_prompt = std::same_as<Effect, subtraction<true>>;

  [[nodiscard]] LLMKIT_HOST_DEVICE bool has_window() const {
    return !options.sustain.is_within(INT32_MIN, -1) || !options.decay.is_within(INT32_MIN, 0);
  }

  [[nodiscard]] LLMKIT_HOST_DEVICE bool misreads_prompt() const {
    return !options.skip_prompt && (counts_prompt || !seen.prompt.given());
  }
};

using counted_penalty_stages = type_set<counted_penalty_stage<repetition>, counted_penalty_stage<subtraction<false>>,
                                        counted_penalty_stage<subtraction<true>>>;

}  // namespace detail

// These are templates so that a braced list which fits both, such as `{table}`, still means a history.

/// The penalty of the same name, for the tokens in `seen`. It takes no `sustain` or `decay`.
template <std::same_as<token_counts> Counts = token_counts>
LLMKIT_HOST_DEVICE constexpr auto repetition_penalty(param<float> penalty, const Counts& seen,
                                                     penalty_options options = {}) {
  return chain(detail::counted_penalty_stage<detail::repetition>{penalty, seen, options});
}

/// The penalty of the same name, for the tokens in `seen`. It takes no `sustain` or `decay`.
template <std::same_as<token_counts> Counts = token_counts>
LLMKIT_HOST_DEVICE constexpr auto presence_penalty(param<float> penalty, const Counts& seen,
                                                   penalty_options options = {}) {
  return chain(detail::counted_penalty_stage<detail::subtraction<false>>{penalty, seen, options});
}

/// The penalty of the same name, for the tokens in `seen`. It needs `skip_prompt`, and takes no `sustain` or `decay`.
template <std::same_as<token_counts> Counts = token_counts>
LLMKIT_HOST_DEVICE constexpr auto frequency_penalty(param<float> penalty, const Counts& seen,
                                                    penalty_options options = {}) {
  return chain(detail::counted_penalty_stage<detail::subtraction<true>>{penalty, seen, options});
}

}  // namespace llmkit
