// A chain as it runs at one node of a draft.
//
// Stages know only their sequence's row, and read a history as one list. So where nodes run ahead of their sequence,
// each stage is bound from a copy that points at the node's own text and counts.
#pragma once

#include <concepts>
#include <cstdint>
#include <llmkit/decode/decode_state.hpp>
#include <llmkit/stages/built_in.hpp>

namespace llmkit {
namespace detail {

template <class Stage>
concept has_history = std::same_as<decltype(Stage::past), history>;

template <class Stage>
concept has_counts = counted_penalty_stages::contains<Stage>;

/// Whether the stage may run at a node before the tokens above it have joined the sequence. One that cannot hold a
/// pointer does not read the sequence. The engine would keep the address of a large copy that has no `bind`.
template <class Stage>
concept runs_ahead = !has_state<Stage> && (built_in_stages::contains<Stage> || alignof(Stage) < alignof(void*) ||
                                           ((!has_history<Stage> || binds<Stage>) && Stage::runs_ahead));

template <class... Stages>
consteval bool may_read_sequence(type_set<Stages...> /*types*/) {
  return ((has_history<Stages> || has_counts<Stages>) || ...);
}

/// Whether a built-in stage has a parameter or a list in the arrays that a token changes, as `per_row(lengths)` is. No
/// copy stands in for those.
template <class Stage>
bool has_argument_in([[maybe_unused]] const decode_state& state, [[maybe_unused]] Stage stage) {
  bool is_found = false;
  auto each = [&](const char* /*name*/, [[maybe_unused]] const auto& argument, const auto&... /*usual*/) {
    if constexpr (requires { argument.is_per_row(); }) {
      const region start{source_access::address(argument), 1, 1};
      for (const region& changed : {state.tokens.out.memory(), state.lengths.out.memory(), state.steps.out.memory(),
                                    state.counts.generated.memory()})
        is_found = is_found || (changed.data != nullptr && changed.first(state.tokens.in.count).overlaps(start));
    }
  };
  if constexpr (built_in_stages::contains<Stage> && requires { &Stage::template arguments<decltype(each)>; })
    stage.arguments(each);
  return is_found;
}

/// What `per_node` returns.
struct node_masks {
  mask_list words;
};

/// What the stages read at a node in place of the state's own arrays. Those that are not given stay as they are.
struct node_inputs {
  input_array text;
  input_array counts;
  int logits_row = 0;
};

template <class Chain>
struct node_chain {
  const Chain& chain;
  const decode_state& state;
  node_inputs inputs;

  template <class Stage>
  [[nodiscard]] LLMKIT_DETAIL_INLINE Stage at_node(Stage stage) const {
    static_assert(binds<Stage> || masks<Stage>, "the copy does not outlive its binding");
    if constexpr (has_counts<Stage>) {
      auto& counts = stage.seen.generated;
      if (inputs.counts.given() && source_access::address(counts) == source_access::address(state.counts.generated))
        counts = for_every_row<std::uint32_t>(inputs.counts);
    } else if constexpr (has_history<Stage>) {
      history& past = stage.past;
      if (inputs.text.given() && source_access::address(past.length) == state.lengths.in.data()) {
        past.length = inputs.text.size();
        if (source_access::address(past.tokens) == state.tokens.in.first.data())
          past.tokens = for_every_row<std::int64_t>(inputs.text.slice(0, past.tokens.width()));
      }
    } else if (source_access::is_per_node(stage.words)) {
      stage.words = for_every_row<std::uint32_t>(stage.words[inputs.logits_row].array());
    }
    return stage;
  }

 private:
  template <class Element>
  LLMKIT_DETAIL_INLINE static table_source<Element> for_every_row(input_array entries) {
    return {.first = entries, .slots = {}, .stride = 0, .count = INT32_MAX};
  }
};

template <class Chain>
struct link_traits<node_chain<Chain>> {
  using stages = typename link_traits<Chain>::stages;

  LLMKIT_DETAIL_INLINE static int size(const node_chain<Chain>& own, int row) {
    return link_traits<Chain>::size(own.chain, row);
  }

  template <class Visitor>
  LLMKIT_DETAIL_INLINE static void visit(const node_chain<Chain>& own, int row, int position, Visitor&& visitor) {
    link_traits<Chain>::visit(own.chain, row, position, [&]<class Stage>(const Stage& stage) {
      if constexpr (std::same_as<Stage, bitmask_stage> ||
                    (runs_ahead<Stage> && (has_history<Stage> || has_counts<Stage>))) {
        visitor(own.at_node(stage));
      } else {
        visitor(stage);
      }
    });
  }
};

}  // namespace detail

/// For `bitmask` in a verifier's chain: each row of the logits takes the mask in the same row of `table`.
template <detail::matrix_view Table>
  requires detail::lists_as<typename Table::value_type, std::uint32_t>
detail::node_masks per_node(const Table& table) {
  return {detail::source_access::per_node(mask_list(table))};
}

/// A grammar's mask for each node of a tree, or each position of a draft.
template <std::same_as<detail::node_masks> Masks>
auto bitmask(const Masks& masks) {
  return llmkit::bitmask(masks.words);
}

}  // namespace llmkit
