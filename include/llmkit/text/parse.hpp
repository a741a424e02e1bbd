// From text to a `dynamic_chain`.
#pragma once

#include <algorithm>
#include <cstddef>
#include <llmkit/core/limits.hpp>
#include <llmkit/core/type_set.hpp>
#include <llmkit/stages/dynamic_chain.hpp>
#include <llmkit/text/bindings.hpp>
#include <llmkit/text/foreign_names.hpp>
#include <llmkit/text/names.hpp>
#include <llmkit/text/read_arguments.hpp>
#include <llmkit/text/scanner.hpp>
#include <string>
#include <string_view>

namespace llmkit {

/// The most bytes in a chain's text. The longest chain without lists prints in a quarter of that.
inline constexpr std::size_t max_chain_bytes = 65536;

namespace detail::text {

struct known_stage {
  std::string_view name = {};
  void (*append)(dynamic_chain& chain, scanner& in, const text_scope& scope) = nullptr;  ///< Null for `choose_by`.
};

template <class Stage>
void append_stage(dynamic_chain& chain, scanner& in, const text_scope& scope) {
  Stage stage{};
  argument_reader<> reader(Stage::name, in, scope);
  stage.arguments(reader);
  reader.read();
  chain |= stage;
}

/// Whether a `$name` among the arguments that come next stands for token counts.
inline bool names_token_counts(scanner ahead, const bindings& names) {
  while (!ahead.at_end() && !ahead.take(')')) {
    if (ahead.take('$')) {
      const binding* found = find_named(binding_access::entries(names), ahead.take_word().text);
      if (found != nullptr && found->type == description_of<token_counts>()) return true;
    } else if (ahead.take_word().text.empty() &&
               !std::ranges::any_of(std::string_view("({},="), [&](char sign) { return ahead.take(sign); })) {
      break;
    }
  }
  return false;
}

/// A penalty has two forms under one name.
template <class Effect>
void append_penalty(dynamic_chain& chain, scanner& in, const text_scope& scope) {
  if (names_token_counts(in, scope.names)) return append_stage<counted_penalty_stage<Effect>>(chain, in, scope);
  append_stage<penalty_stage<Effect>>(chain, in, scope);
}

template <class Effect>
constexpr known_stage known_as(std::type_identity<penalty_stage<Effect>> /*stage*/) {
  return {Effect::name, &append_penalty<Effect>};
}

template <class Stage>
constexpr known_stage known_as(std::type_identity<Stage> /*stage*/) {
  if constexpr (is_choice_edge<Stage>) {
    return {Stage::name};
  } else {
    return {Stage::name, &append_stage<Stage>};
  }
}

template <class KnownStages>
std::string advice_for_stage(const KnownStages& known, std::string_view typed) {
  if (const foreign_name* foreign = find_foreign(typed)) return foreign->advice;
  constexpr std::string_view llama_prefix = "llama_sampler_init_";
  if (same_name(typed.substr(0, llama_prefix.size()), llama_prefix)) {
    typed.remove_prefix(llama_prefix.size());
    if (const foreign_name* foreign = find_foreign(typed)) return foreign->advice;
    if (const known_stage* ours = find_named(known, typed)) {
      return text_of("write ", ours->name, ", with the arguments in docs/text.md");
    }
  }
  const std::string_view nearest = nearest_name(known, typed);
  return nearest.empty() ? "docs/text.md lists the stages" : text_of("the nearest is ", nearest);
}

/// Passes over the namespace of a stage that was copied from code.
inline void skip_namespace(scanner& in) {
  scanner ahead = in;
  const word first = ahead.take_word();
  if (!ahead.take("::")) return;
  if (!same_name(first.text, "lk") && !same_name(first.text, "llmkit")) in.expected("lk or llmkit before '::'");
  in = ahead;
}

/// Whether another stage must follow. A `;` may also end the text, as it ends a statement.
inline bool take_separator(scanner& in) { return in.take('|') || in.take(',') || (in.take(';') && !in.at_end()); }

/// Reads a stage's name, and looks it up.
template <class... Stages>
const known_stage& read_name(type_set<Stages...> /*stages*/, scanner& in) {
  static constexpr known_stage known[] = {known_as(std::type_identity<Stages>{})...};
  skip_namespace(in);
  if (in.next_word().text.empty()) in.expected("the name of a stage");
  const word name = in.take_word();
  if (same_name(name.text, "row_chains")) {
    refuse_at(name.position, "row_chains prints, but does not parse; parse each row's chain, and join them in code");
  }
  const known_stage* const stage = find_named(known, name.text);
  if (stage == nullptr) {
    refuse_at(name.position, "there is no built-in stage ", in_quotes(name.text), "; ",
              advice_for_stage(known, name.text));
  }
  return *stage;
}

/// Reads stages with `|`, `;` or `,` between them. `IsInner` says that they stand in a `choose_by`, whose end is still
/// to come.
template <class Stages, bool IsInner>
void read_stages(dynamic_chain& chain, scanner& in, const text_scope& scope) {
  do {
    const std::size_t position = in.position();
    const known_stage& stage = read_name(Stages{}, in);
    const bool is_choice = stage.append == nullptr;
    if (const int size = chain.size() + (is_choice || IsInner ? 2 : 1); size > max_stages) {
      refuse_at(position, stage.name, " would be stage ", size, "; a chain has at most max_stages, ", max_stages);
    }
    if (!is_choice) {
      stage.append(chain, in, scope);
    } else if constexpr (IsInner) {
      refuse_at(position, "choose_by cannot hold another choose_by");
    } else {
      if (!in.take('(')) in.expected("'(' after choose_by");
      chain |= choice_start{};
      if (!in.take(')')) {
        read_stages<Stages, true>(chain, in, scope);
        if (!in.take(')')) in.expected("'|' or the ')' of choose_by");
      }
      chain |= choice_end{};
    }
  } while (take_separator(in));
}

template <class Stages>
dynamic_chain read_chain(std::string_view text, const text_scope& scope) {
  if (text.size() > max_chain_bytes) {
    refuse_at(max_chain_bytes, "the text has ", text.size(), " bytes; the most is ", max_chain_bytes);
  }
  dynamic_chain parsed;
  scanner in(text);
  if (in.at_end()) return parsed;
  read_stages<Stages, false>(parsed, in, scope);
  if (!in.at_end()) in.expected("'|' or the end");
  return parsed;
}

}  // namespace detail::text

/// Reads text such as `top_k(40) | top_p(0.95, min_keep=2) | dry(0.8, $past)`; docs/text.md has the rules. Throws
/// `parse_error`. The chain points at the arrays in `names`, but neither at that table nor at the text.
/// So a list must be a `$name`; `parsed_chain` also takes `[2, 7]`.
///
/// It is a template only so that a program which parses nothing does not compile it.
template <class Stages = detail::built_in_stages>
[[nodiscard]] dynamic_chain parse_chain(std::string_view text, const bindings& names = {}) {
  return detail::text::read_chain<Stages>(text, {names});
}

}  // namespace llmkit
