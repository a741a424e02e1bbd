// Random arguments for the stages of one batch.
#pragma once

#include <climits>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <vector>

#include "support/dice.hpp"
#include "support/table.hpp"
#include "support/test_case.hpp"

namespace llmkit_test {

/// Make each argument in a statement of its own, or in braces: the order in which a call evaluates its arguments
/// differs between compilers.
class chooser {
 public:
  chooser(const test_case& batch, dice& source);

  /// `value()` for the whole batch or for each row, in any of the forms that a parameter takes.
  template <class Value>
  auto any_form(Value value) const {
    argument<decltype(value())> chosen(value());
    chosen.how = random.one_of({passed::as_number, passed::on_device, passed::per_row, passed::per_slot});
    chosen.other_width = random.chance(0.5);
    const int count = chosen.how == passed::per_row ? rows : chosen.how == passed::per_slot ? 5 : 1;
    while (std::ssize(chosen.values) < count) chosen.values.push_back(value());
    if (chosen.how == passed::per_slot) chosen.slots = slots(count);
    return chosen;
  }

  /// `list()` for the whole batch or for each row, in any of the forms that a list takes.
  template <class List>
  auto any_table(List list) const {
    using chosen = table<typename decltype(list())::value_type>;
    const passed how = random.one_of({passed::as_number, passed::per_row, passed::per_slot});
    const bool wide = random.chance(0.5);
    if (how == passed::as_number) return chosen(list(), wide);
    typename chosen::lists all(how == passed::per_row ? rows : 3);
    for (auto& each : all) each = list();
    return chosen::by_row(all, how == passed::per_slot ? slots(3) : std::vector<int>(), wide);
  }

  /// One of `edges`, or else anything from `low` to `high`.
  [[nodiscard]] argument<float> real(std::initializer_list<float> edges, float low, float high) const;
  [[nodiscard]] argument<int> whole(std::initializer_list<int> choices) const;
  [[nodiscard]] argument<int> k() const;
  [[nodiscard]] argument<int> min_keep() const;
  [[nodiscard]] argument<int> on() const;
  [[nodiscard]] matrix scores() const;

  /// Often one that has a high score, and now and then one outside the row.
  [[nodiscard]] std::int64_t id() const;
  [[nodiscard]] id_table ids(int count) const;
  [[nodiscard]] value_table biases(int count) const;
  [[nodiscard]] mask_table mask() const;

  /// Of the size of a sigmoid's results, or far larger.
  [[nodiscard]] value_table bias_for_each_id() const;
  [[nodiscard]] lk::group_choice groups() const;

  /// Mostly the one that it returned before, as the stages of a real chain share theirs.
  history past();

  dice& random;
  int rows;
  int width;

 private:
  [[nodiscard]] std::vector<int> slots(int count) const;
  [[nodiscard]] int up_to_width() const;
  [[nodiscard]] std::vector<std::int64_t> text_of_length(int length) const;

  std::vector<int> likely_ids_;
  std::optional<history> past_;
};

/// Repeats a random stretch of `period` tokens from `token()`, with a slip at each place by `slip_chance`.
template <class Token>
std::vector<std::int64_t> periodic_text(int length, int period, double slip_chance, dice& random, Token token) {
  std::vector<std::int64_t> text(length);
  for (int i = 0; i < length; ++i) text[i] = i < period ? token() : text[i - period];
  for (std::int64_t& each : text) {
    if (random.chance(slip_chance)) each = token();
  }
  return text;
}

}  // namespace llmkit_test
