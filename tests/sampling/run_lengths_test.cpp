// The lengths of repeated runs, against the definition. `echo` adds them to a row of zeros.
#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "support/checks.hpp"
#include "support/chooser.hpp"

namespace llmkit_test {
namespace {

constexpr int letters = 40;

/// -1 for a token that does not occur.
std::vector<int> runs_by_brute_force(const std::vector<std::int64_t>& text, std::int64_t breaker) {
  std::vector<int> longest(letters, -1);
  for (int at = 0; at < std::ssize(text); ++at) {
    int run = 0;
    while (run < at && text[at - 1 - run] == text.rbegin()[run] && text.rbegin()[run] != breaker) ++run;
    longest[text[at]] = std::max(longest[text[at]], run);
  }
  return longest;
}

/// Periodic in a few letters. Slips into the other letters end runs of all lengths, each with a score of its own.
std::vector<std::int64_t> repetitive_text(dice& random) {
  const int length = random.one_of({2, 64, 65, 66, 130, 700, 3000}) + random.below(3);
  const int period = random.one_of({1, 1, 2, 3, 5, 31, 32, 63, 64, 65, 200});
  const int alphabet = random.one_of({2, 3});
  auto text =
      periodic_text(length, period, random.one_of({0.0, 0.002}), random, [&] { return random.below(alphabet); });
  for (int left = random.one_of({0, 1, 5, 30}); left > 0; --left) {
    const int at = random.below(1 + length * 3 / 4);
    text[at] = random.below(letters);
  }
  return text;
}

}  // namespace

TEST_CASE("run lengths, DRY and no_repeat_ngram agree with brute force") {
  int long_runs = 0;
  for (int number = 0; number < 600; ++number) {
    dice random = dice_for(number);
    const auto text = repetitive_text(random);
    const std::int64_t breaker = random.chance(0.3) ? random.below(letters) : -1;
    const int at_least = random.one_of({1, 1, 2, 63, 64, 65, 66, 150});
    const int at_most = at_least + random.one_of({0, 1, 63, 200, 1'000'000, 1'000'000});
    const auto left_by = [&](const stage& only) {
      return check_against_reference(under_test(), {.rows = {std::vector<float>(letters)}, .chain = {only}}).scores[0];
    };
    const auto echoed = left_by(echo({text}, {breaker}, at_least, at_most));
    const auto dried = left_by(dry(1, {text}, {.base = 1.01f, .allowed_length = at_least, .breakers = {breaker}}));
    const auto unrepeated = left_by(no_repeat_ngram(at_least + 1, {text}));

    const std::vector<int> runs = runs_by_brute_force(text, breaker);
    const std::vector<int> unbroken_runs = runs_by_brute_force(text, -1);
    for (int id = 0; id < letters; ++id) {
      INFO("case ", number, ", id ", id, ", run ", runs[id]);
      const bool counts = runs[id] >= at_least;
      CHECK(echoed[id] == (counts ? std::min(runs[id], at_most) : 0));
      CHECK(-dried[id] ==
            doctest::Approx(counts && id != breaker ? std::pow(1.01f, runs[id] - at_least) : 0).epsilon(1e-4));
      CHECK((unrepeated[id] == -INFINITY) == (unbroken_runs[id] >= at_least));
      long_runs += runs[id] > 64 ? 1 : 0;
    }
  }
  CHECK(long_runs > 200);
}

}  // namespace llmkit_test
