// Checks the arguments of one call on the host, before anything is launched.
#pragma once

#include <cstdint>
#include <llmkit/core/cut.hpp>
#include <llmkit/core/errors.hpp>
#include <llmkit/core/history.hpp>
#include <llmkit/core/limits.hpp>
#include <llmkit/core/list.hpp>
#include <llmkit/core/memory_claims.hpp>
#include <llmkit/core/param.hpp>
#include <llmkit/core/row_state.hpp>
#include <string_view>
#include <type_traits>

namespace llmkit {

namespace detail {

/// `owner` finds its requests through slots. So rows move, and what goes by row would reach another request.
template <class Argument>
void require_by_slot(std::string_view owner, std::string_view name, const Argument& argument) {
  const source_access::source source = source_access::of(argument);
  if (!source.by_row || source.slots.given()) return;
  refuse(owner, " has slots, but ", name, " goes by row, and would reach another request; give it as ",
         "per_row(values, slots)");
}

}  // namespace detail

/// Given to a stage's `check`. Each member throws a `usage_error` that names the argument and its value.
class checker {
 public:
  checker(detail::memory_claims& claims, detail::access reading, int rows, int width)
      : claims_(&claims), reading_(reading), rows_(rows), width_(width) {}

  /// Requires that the parameter's arrays exist, cover every row, and overlap no output.
  template <class T>
  void require(std::string_view name, const param<T>& value) const {
    if (!value.is_number()) claim(name, detail::source_access::of(value), reading_);
  }

  /// Also requires that a plain number is `valid`. `expected` completes "it must be ...".
  template <class T, class Predicate>
  void require(std::string_view name, const param<T>& value, std::string_view expected, Predicate valid) const {
    require(name, value);
    if (value.is_number() && !valid(value[0])) detail::refuse(name, " is ", value[0], "; it must be ", expected);
  }

  /// Requires a list for every row, of at most `longest` entries.
  template <class T>
  void require(std::string_view name, const list<T>& value, int longest = max_list) const {
    if (value.width() > longest) detail::refuse(name, " has ", value.width(), " entries a row; the most is ", longest);
    claim(name, detail::source_access::of(value), reading_);
  }

  void require(std::string_view name, const history& past) const {
    if (!past.tokens.given()) detail::refuse(name, " has no tokens; give it a table, even if no row has a token yet");
    if (past.tokens.width() > max_history) require(name, past.tokens, max_history);
    // The next token may be drawn straight into the unused part of the table.
    require(name, past.length.is_number() ? past.tokens.first(past.length[0]) : past.tokens);
    if (!past.length.is_number()) require(detail::text_of(name, "'s length"), past.length);
    if (!past.prompt_length.is_number()) require(detail::text_of(name, "'s prompt_length"), past.prompt_length);
    if (detail::source_access::of(past.tokens).slots.given()) {
      detail::require_by_slot(name, "its length", past.length);
      detail::require_by_slot(name, "its prompt_length", past.prompt_length);
    }
    claims_->note_history(detail::source_access::of(past.length));
  }

  /// Requires a count for every id of a row, and a bit for each if there are any.
  void require(std::string_view name, const token_counts& seen) const {
    if (!seen.generated.given()) detail::refuse(name, " have no table in `generated`; give them one");
    require_for_each_id(detail::text_of(name, ": generated"), seen.generated, width_);
    claims_->note_counts(seen);
    if (!seen.prompt.given()) return;
    require_for_each_id(detail::text_of(name, ": prompt"), seen.prompt, (width_ + 31) / 32);
    if (detail::source_access::of(seen.generated).slots != detail::source_access::of(seen.prompt).slots) {
      detail::refuse(name, ": generated and prompt have different slots; give both as per_row(table, slots)");
    }
    if (detail::source_access::of(seen.prompt).slots.given() &&
        seen.prompt.slot_count() < seen.generated.slot_count()) {
      detail::refuse(name, ": prompt has ", seen.prompt.slot_count(), " slots; it must have the ",
                     seen.generated.slot_count(), " of generated");
    }
  }

  /// For a stage that tells the prompt from what follows it.
  static void require_prompt_length(std::string_view name, const param<int>& prompt_length) {
    if (!prompt_length.given()) {
      detail::refuse(name, " needs the prompt_length, which was left out; give it, even if it is 0");
    }
  }

  /// Also requires that nothing else lies in a state that is not `const`.
  template <class T>
  void require(std::string_view name, const row_state<T>& state) const {
    const auto source = detail::source_access::of(state);
    claim(name, source, std::is_const_v<T> ? reading_ : detail::access::written);
    if (!std::is_const_v<T> && source.slots.given()) {
      claims_->note_state(name, detail::slot_map{source.slots, static_cast<int>(source.values.count)});
    }
  }

  /// Requires a choice of groups that is within the limits and fits the rows.
  void require(std::string_view name, const group_choice& asked) const {
    const auto require_up_to = [&](std::string_view part, int value, int most, std::string_view why = "") {
      if (value < 1 || value > most) detail::refuse(name, ": ", part, " is ", value, "; it must be 1 to ", most, why);
    };
    require_up_to("groups", asked.groups, max_groups);
    require_up_to("keep", asked.keep, asked.groups, ", the number of groups");
    require_up_to("best", asked.best, max_groups);
    if (width_ % asked.groups != 0) {
      detail::refuse(name, ": ", asked.groups, " groups do not divide a row of ", width_);
    }
  }

  /// The width of the rows, or 0 if the call does not know it.
  [[nodiscard]] int width() const { return width_; }

 private:
  void require_for_each_id(std::string_view name, const auto& table, int entries) const {
    if (table.width() < entries) {
      detail::refuse(name, " has ", table.width(), " entries a row; for ", width_, " ids it must have ", entries);
    }
    claim(name, detail::source_access::of(table), reading_);
  }

  [[gnu::noinline]] void claim(std::string_view name, const detail::source_access::source& source,
                               detail::access how) const {
    std::int64_t used = source.by_row || rows_ == 0 ? rows_ : 1;
    if (source.slots.given()) {
      claims_->add(detail::text_of(name, "'s slot array"), source.slots.memory(), rows_, reading_);
      // Any entry may be used, but a bare pointer does not say how many there are.
      if (rows_ > 0) used = source.values.count < INT32_MAX ? source.values.count : 1;
    }
    claims_->add(name, source.values, used, how);
  }

  detail::memory_claims* claims_;
  detail::access reading_;
  int rows_;
  int width_;
};

}  // namespace llmkit
