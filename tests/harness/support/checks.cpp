#include "support/checks.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <initializer_list>
#include <type_traits>

#include "reference/verdict.hpp"
#include "support/random_cases.hpp"
#include "support/text.hpp"

namespace llmkit_test {
namespace {

template <class T>
std::string difference_in(const std::string& name, const std::vector<T>& a, const std::vector<T>& b) {
  using bits = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;
  if (a.size() != b.size()) return text(name, " has the sizes ", a.size(), " and ", b.size());
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (std::bit_cast<bits>(a[i]) == std::bit_cast<bits>(b[i])) continue;
    return text(name, "[", i, "] is ", static_cast<double>(a[i]), " and ", static_cast<double>(b[i]));
  }
  return "";
}

std::string first_of(std::initializer_list<std::string> faults) {
  const auto* found = std::ranges::find_if(faults, [](const std::string& fault) { return !fault.empty(); });
  return found == faults.end() ? "" : *found;
}

bool holds_only(const std::vector<float>& scores, float value) {
  return std::ranges::count(scores, value) == std::ssize(scores);
}

std::string fault_in_padding(const results& got, int row) {
  if (!holds_only(got.scores[row], unwritten)) return "apply wrote to padding";
  const bool is_blank = got.drawn.tokens[row] == -1 && got.drawn.logprobs[row] == -INFINITY;
  return is_blank && got.drawn.status[row] == lk::row_status::ok ? "" : "padding should give -1, -inf and ok";
}

bool is_decided(const reference::row& expected) {
  return expected.is_known() && expected.surely() == expected.possibly();
}

/// Whether `sample` must have drawn from just the entries that `apply` left.
bool must_agree(const results& got, const reference::row& expected) { return !got.mixes_types || is_decided(expected); }

std::string fault_in_row(const results& got, const reference::row& expected, const reference::noise& noise) {
  const std::vector<float>& scores = got.scores[expected.index()];
  const std::int64_t token = got.drawn.tokens[expected.index()];
  const float logprob = got.drawn.logprobs[expected.index()];
  const lk::row_status status = got.drawn.status[expected.index()];

  if (std::string fault = reference::fault_in_scores(expected, scores); !fault.empty()) return fault;
  const bool agrees = must_agree(got, expected);
  const bool may_be_dead = !expected.is_known() || expected.surely() == 0;
  const bool is_dead = agrees ? holds_only(scores, -INFINITY) : may_be_dead && lk::has(status, lk::row_status::dead);
  const auto flag = [](bool is_set, lk::row_status value) { return is_set ? value : lk::row_status::ok; };
  if (status != (flag(is_dead, lk::row_status::dead) | flag(expected.saw_nan(), lk::row_status::saw_nan))) {
    return text("the status is ", static_cast<unsigned>(status));
  }
  if (is_dead)
    return token == lk::dead_token && logprob == -INFINITY ? "" : text("a dead row gave ", token, " and ", logprob);
  if (token < 0 || token >= expected.width() || (agrees && scores[token] == -INFINITY)) {
    return text("token ", token, " is not one that apply keeps");
  }
  return reference::fault_in_draw(expected, noise, token, logprob);
}

/// `expected` is null for a row that drew nothing.
std::string fault_in_states(const draws& got, const test_case& call, int row, const reference::row* expected) {
  if (expected != nullptr && !expected->is_known()) return "";
  std::size_t number = 0;
  for (const stage& each : call.chain) {
    if (each.state.empty()) continue;
    const std::vector<float>& fields = got.states.at(number).at(row);
    const bool learns = expected != nullptr && expected->lessons.at(number);
    if (!learns && fields != each.state[row]) return text("the state of ", each.name, " changed");
    const auto right =
        learns ? expected->lessons[number](static_cast<int>(got.tokens[row])) : std::vector<reference::estimate>();
    for (std::size_t i = 0; i < right.size(); ++i) {
      if (right[i].admits(fields[i])) continue;
      return text("field ", i, " of state ", number, " is ", fields[i], ", not ", right[i].value, " +- ",
                  right[i].error);
    }
    ++number;
  }
  return "";
}

template <class T>
std::vector<T> part_of(const std::vector<T>& all, int row, std::size_t rows) {
  const auto each = static_cast<std::ptrdiff_t>(all.size() / rows);
  return {all.begin() + row * each, all.begin() + (row + 1) * each};
}

draws draws_of_row(const draws& all, int row) {
  const std::size_t rows = all.tokens.size();
  draws own{part_of(all.tokens, row, rows), part_of(all.logprobs, row, rows), part_of(all.status, row, rows)};
  for (const matrix& states : all.states) own.states.push_back({states[row]});
  return own;
}

/// `scores` is what the chain left of the row.
std::string fault_in_scored(const scored_tokens& all, const results& got, int row, const reference::row& expected,
                            const std::vector<float>& scores) {
  if (all.tokens.empty()) return "";
  const scored_tokens own = of_row(all, row);
  if (must_agree(got, expected) && own.status[0] != got.drawn.status[row])
    return text("scoring has the status ", static_cast<unsigned>(own.status[0]));
  if (!own.entropy.empty()) {
    if (std::string fault = reference::fault_in_entropy(scores, own.entropy[0]); !fault.empty()) return fault;
  }
  return reference::fault_in_token_scores(expected, scores, own.tokens[0],
                                          {own.logprobs[0], own.ranks[0], own.top_ids, own.top_logprobs});
}

scored_lists lists_of_row(const results& all, int row) {
  const std::size_t rows = all.scores.size();
  return {part_of(all.listed.tokens, row, rows), part_of(all.listed.logprobs, row, rows),
          part_of(all.listed.ranks, row, rows)};
}

std::string fault_in_listed(const results& got, int row, const reference::row& expected,
                            const std::vector<float>& scores) {
  if (got.listed.tokens.empty()) return "";
  const scored_lists own = lists_of_row(got, row);
  if (own.logprobs[0] != got.scored.logprobs[row] || own.ranks[0] != got.scored.ranks[row]) {
    return text("token ", own.tokens[0], " has other figures in a list than alone");
  }
  return reference::fault_in_list_scores(expected, scores, own.tokens, own.logprobs, own.ranks);
}

/// Checks `score_tokens`, and the same figures from `sample`. `input` is the row before the chain.
std::string fault_in_all_scored(const results& got, int row, const reference::row& expected,
                                const std::vector<float>& scores, const std::vector<float>& input) {
  const reference::row raw(got.raw_scores.tokens.empty() ? std::vector<float>() : input, {.index = row});
  std::vector<float> raw_scores(raw.width(), -INFINITY);
  for (const reference::entry& each : raw.entries()) raw_scores[each.id] = each.score;
  return first_of({fault_in_scored(got.scored, got, row, expected, scores), fault_in_listed(got, row, expected, scores),
                   fault_in_scored(got.drawn_scores, got, row, expected, scores),
                   fault_in_scored(got.raw_scores, got, row, raw, raw_scores)});
}

/// For each row the token that was drawn, one beside it, or any id up to just outside the row.
std::vector<std::int64_t> tokens_to_score(const test_case& call, std::vector<std::int64_t> drawn) {
  const int width = static_cast<int>(call.rows.at(0).size());
  for (int row = 0; row < call.count(); ++row) {
    dice random(call.noise(row).seed + drawn[row]);
    drawn[row] = random.one_of<std::int64_t>({drawn[row], drawn[row], drawn[row] + 1, random.below(width + 2) - 1});
  }
  return drawn;
}

/// For each row its scored token, and then as many as the top list has: some of those, and any ids up to just outside
/// the row.
std::vector<std::int64_t> lists_to_score(const test_case& call, const scored_tokens& scored) {
  const int width = static_cast<int>(call.rows.at(0).size());
  const int top = call.top.value_or(0);
  std::vector<std::int64_t> lists;
  for (int row = 0; row < call.count(); ++row) {
    const scored_tokens own = of_row(scored, row);
    dice random(call.noise(row).seed + own.tokens[0]);
    const double top_chance = random.one_of({0.2, 1.0});
    lists.push_back(own.tokens[0]);
    for (int left = std::min(top, lk::max_top - 1); left > 0; --left) {
      lists.push_back(random.chance(top_chance) ? own.top_ids[random.below(top)] : random.below(width + 2) - 1);
    }
  }
  return lists;
}

}  // namespace

results run(stored_case& stored) {
  const auto reads_floats_instead = [&](auto operation) {
    const int before = stored.on().widened_calls();
    operation();
    return stored.on().widened_calls() > before;
  };
  results got;
  const bool apply_widens = reads_floats_instead([&] { got.scores = stored.apply(); });
  const bool sample_widens = reads_floats_instead([&] { got.drawn = stored.sample(); });
  got.mixes_types = apply_widens != sample_widens;
  got.tokens_only = stored.sample_tokens_only();
  const test_case& call = stored.source();
  if (!call.top || stored.on().has_fast_math()) return got;
  const bool has_state = !got.drawn.states.empty() || std::holds_alternative<mixed_chain>(stored.chain);
  if (!has_state) {
    got.scored = stored.score(tokens_to_score(call, got.drawn.tokens), *call.top);
    got.listed = stored.score_lists(lists_to_score(call, got.scored));
  }
  if (!got.mixes_types) {
    got.drawn_scores = stored.sample_and_score(*call.top, false);
    got.raw_scores = stored.sample_and_score(*call.top, true);
  }
  return got;
}

scored_tokens of_row(const scored_tokens& all, int row) {
  const std::size_t rows = all.tokens.size();
  if (rows == 0) return {};
  return {part_of(all.tokens, row, rows),
          part_of(all.logprobs, row, rows),
          part_of(all.ranks, row, rows),
          part_of(all.top_ids, row, rows),
          part_of(all.top_logprobs, row, rows),
          part_of(all.status, row, rows),
          {},
          part_of(all.entropy, row, rows)};
}

results of_row(const results& all, int row) {
  return {{all.scores[row]},       draws_of_row(all.drawn, row),  draws_of_row(all.tokens_only, row),
          of_row(all.scored, row), of_row(all.drawn_scores, row), of_row(all.raw_scores, row),
          lists_of_row(all, row)};
}

results run(backend& on, const test_case& call) {
  stored_case stored(on, call);
  return run(stored);
}

std::string difference(const matrix& a, const matrix& b) {
  if (a.size() != b.size()) return text("there are ", a.size(), " and ", b.size(), " rows");
  for (std::size_t row = 0; row < a.size(); ++row) {
    if (std::string found = difference_in(text("scores[", row, "]"), a[row], b[row]); !found.empty()) return found;
  }
  return "";
}

std::string difference(const draws& a, const draws& b) {
  for (std::size_t i = 0; i < std::min(a.states.size(), b.states.size()); ++i) {
    if (std::string found = difference(a.states[i], b.states[i]); !found.empty()) return text("state ", i, ": ", found);
  }
  return first_of({difference_in("tokens", a.tokens, b.tokens), difference_in("logprobs", a.logprobs, b.logprobs),
                   difference_in("status", a.status, b.status)});
}

std::string difference(const scored_tokens& a, const scored_tokens& b) {
  return first_of({difference_in("scored logprobs", a.logprobs, b.logprobs), difference_in("ranks", a.ranks, b.ranks),
                   difference_in("top_ids", a.top_ids, b.top_ids),
                   difference_in("top_logprobs", a.top_logprobs, b.top_logprobs),
                   difference_in("scored status", a.status, b.status), difference_in("entropy", a.entropy, b.entropy)});
}

std::string difference(const results& a, const results& b) {
  return first_of({difference(a.scores, b.scores), difference(a.drawn, b.drawn),
                   difference(a.tokens_only, b.tokens_only), difference(a.scored, b.scored),
                   difference(a.drawn_scores, b.drawn_scores), difference(a.raw_scores, b.raw_scores),
                   difference_in("listed logprobs", a.listed.logprobs, b.listed.logprobs),
                   difference_in("listed ranks", a.listed.ranks, b.listed.ranks)});
}

std::string fault_in(const results& got, const test_case& call, bool fast_math, tally* count) {
  const auto fault_at = [&](int row) -> std::string {
    if (call.is_padding(row)) {
      const std::vector<float> nothing{-INFINITY};
      return first_of({fault_in_padding(got, row), fault_in_states(got.drawn, call, row, nullptr),
                       fault_in_all_scored(got, row, {nothing, {}}, nothing, nothing)});
    }
    const reference::row expected = call.expected(row, fast_math);
    if (count != nullptr) {
      count->rows += 1;
      count->decided += is_decided(expected) ? 1 : 0;
    }
    if (std::string fault = fault_in_row(got, expected, call.noise(row)); !fault.empty()) return fault;
    const reference::row* drawn_from = lk::has(got.drawn.status[row], lk::row_status::dead) ? nullptr : &expected;
    return first_of({fault_in_states(got.drawn, call, row, drawn_from),
                     fault_in_all_scored(got, row, expected, got.scores[row], call.rows[row])});
  };
  for (int row = 0; row < call.count(); ++row) {
    if (const std::string fault = fault_at(row); !fault.empty()) return text("row ", row, ": ", fault);
  }
  const draws plain{got.drawn.tokens, {}, {}, got.drawn.states};
  std::string found = difference(plain, got.tokens_only);
  for (const scored_tokens* scored : {&got.drawn_scores, &got.raw_scores}) {
    if (!scored->tokens.empty()) found += difference(plain, draws{scored->tokens, {}, {}, scored->states});
  }
  return found.empty() ? "" : "with and without further outputs, " + found;
}

results check_against_reference(backend& on, const test_case& call, tally* count) {
  INFO(text(call));
  stored_case stored(on, call);
  const matrix input = stored.scores.read();
  results got = run(stored);
  CHECK(fault_in(got, call, on.has_fast_math(), count) == "");
  CHECK(difference(stored.scores.read(), input) == "");
  return got;
}

tally check_random_cases(backend& on, int cases, test_case (*make)(dice& random, int width)) {
  tally count;
  for (int number = 0; number < cases; ++number) {
    CAPTURE(number);
    dice random = dice_for(number);
    check_against_reference(on, make(random, random_width(random)), &count);
  }
  return count;
}

}  // namespace llmkit_test
