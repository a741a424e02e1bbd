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

std::string fault_in_row(const results& got, const reference::row& expected, const reference::noise& noise) {
  const std::vector<float>& scores = got.scores[expected.index()];
  const std::int64_t token = got.drawn.tokens[expected.index()];
  const float logprob = got.drawn.logprobs[expected.index()];
  const lk::row_status status = got.drawn.status[expected.index()];

  if (std::string fault = reference::fault_in_scores(expected, scores); !fault.empty()) return fault;
  const bool is_dead = holds_only(scores, -INFINITY);
  const auto flag = [](bool is_set, lk::row_status value) { return is_set ? value : lk::row_status::ok; };
  if (status != (flag(is_dead, lk::row_status::dead) | flag(expected.saw_nan(), lk::row_status::saw_nan))) {
    return text("the status is ", static_cast<unsigned>(status));
  }
  if (is_dead) return token == 0 && logprob == -INFINITY ? "" : text("a dead row gave ", token, " and ", logprob);
  if (token < 0 || token >= expected.width() || scores[token] == -INFINITY) {
    return text("token ", token, " is not one that apply keeps");
  }
  return reference::fault_in_draw(expected, noise, token, logprob);
}

}  // namespace

results run(stored_case& stored) { return {stored.apply(), stored.sample(), stored.sample_tokens_only()}; }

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
  return first_of({difference_in("tokens", a.tokens, b.tokens), difference_in("logprobs", a.logprobs, b.logprobs),
                   difference_in("status", a.status, b.status)});
}

std::string difference(const results& a, const results& b) {
  return first_of({difference(a.scores, b.scores), difference(a.drawn, b.drawn),
                   difference_in("tokens_only", a.tokens_only, b.tokens_only)});
}

std::string fault_in(const results& got, const test_case& call, bool fast_math, tally* count) {
  const auto fault_at = [&](int row) {
    if (call.is_padding(row)) return fault_in_padding(got, row);
    const reference::row expected = call.expected(row, fast_math);
    if (count != nullptr) {
      count->rows += 1;
      count->decided += expected.is_known() && expected.surely() == expected.possibly() ? 1 : 0;
    }
    return fault_in_row(got, expected, call.noise(row));
  };
  for (int row = 0; row < call.count(); ++row) {
    if (const std::string fault = fault_at(row); !fault.empty()) return text("row ", row, ": ", fault);
  }
  return difference_in("with and without logprobs, tokens", got.drawn.tokens, got.tokens_only);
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
