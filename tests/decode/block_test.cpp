// Block verification: it accepts more than rejection token by token, and whole texts keep their distribution.
#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <numeric>
#include <vector>

#include "support/checks.hpp"
#include "support/chi_square.hpp"
#include "support/random_cases.hpp"
#include "support/random_drafts.hpp"

namespace llmkit_test {
namespace {

constexpr int letters = 3;
constexpr int text_length = 4;
constexpr int draft_length = 3;
constexpr int sequences = 8000;

using scores = std::array<float, letters>;
using chances = std::array<double, letters>;

chances softmax(const scores& row) {
  chances all{};
  std::ranges::transform(row, all.begin(), [](float score) { return std::exp(double{score}); });
  const double total = std::accumulate(all.begin(), all.end(), 0.0);
  for (double& each : all) each /= total;
  return all;
}

/// Two models of three letters, whose logits depend on the last one. The rest of a row is removed.
struct toy_models {
  int width = letters;
  draft_settings settings = {};

  static scores target(const token_list& text) {
    return std::array<scores, letters>{{{1, 0.5f, 0.25f}, {0.25f, 1.25f, 0.75f}, {0.5f, 0.125f, 1.5f}}}[last_of(text)];
  }

  static scores draft(const token_list& text) {
    return std::array<scores, letters>{{{0, 1, 0.5f}, {1, 0.5f, 0}, {0.5f, 1, 0.75f}}}[last_of(text)];
  }

  static std::size_t last_of(const token_list& text) { return text.empty() ? 0 : text.back(); }

  /// After the chain. All scores are positive, and all chances above xtc's threshold.
  [[nodiscard]] chances p(const token_list& text) const {
    scores row = target(text);
    for (int id = 0; id < letters; ++id) row[id] /= std::ranges::count(text, id) > 0 ? settings.penalty : 1;
    chances all = softmax(row);
    const auto least = std::ranges::min_element(all) - all.begin();
    for (double& each : all) each *= 1 - settings.xtc_probability;
    all[least] += settings.xtc_probability;
    return all;
  }

  [[nodiscard]] std::vector<float> padded(const scores& row) const {
    std::vector<float> all(row.begin(), row.end());
    all.resize(width, -INFINITY);
    return all;
  }

  /// Drafts for every sequence, and verifies those. The verifier has the same seed in every round.
  verdicts round(const loop_case& loop, bool by_block, std::uint64_t seed, dice& random) const {
    draft_case call{.loop = loop, .settings = settings, .by_block = by_block, .seed = seed, .is_dynamic = true};
    for (const sequence_data& each : loop.sequences) {
      token_list text = each.tokens;
      for (int position = 0; position < draft_length; ++position) {
        call.logits.push_back(padded(target(text)));
        call.draft_logits.push_back(padded(draft(text)));
        const chances q = softmax(draft(text));
        const double point = random.uniform();
        text.push_back(point < q[0] ? 0 : (point < q[0] + q[1] ? 1 : 2));
        call.drafts.push_back(text.back());
      }
      call.logits.push_back(padded(target(text)));
    }
    return verify(under_test(), call);
  }

  /// The tokens that stand after `text`, on average. `weight` is the chance that its own drafted tokens do.
  [[nodiscard]] double expected_accepted(bool by_block, const token_list& text = {}, double weight = 1) const {
    double total = 0;
    for (int id = 0; id < letters && text.size() < draft_length; ++id) {
      const double q = softmax(draft(text))[id];
      const double ratio = p(text)[id] / q;
      const double own = by_block ? std::min(1.0, weight * ratio) : weight * std::min(1.0, ratio);
      token_list longer = text;
      longer.push_back(id);
      total += q * (own + expected_accepted(by_block, longer, own));
    }
    return total;
  }

  /// In `deviations`, over all texts.
  [[nodiscard]] double misfit_of(const std::vector<sequence_data>& texts) const {
    const int kinds = static_cast<int>(std::pow(letters, text_length));
    std::vector<int> counts(kinds);
    for (const sequence_data& each : texts) {
      REQUIRE(each.tokens.size() == text_length);
      ++counts.at(std::accumulate(each.tokens.rbegin(), each.tokens.rend(), std::int64_t{0},
                                  [](std::int64_t kind, std::int64_t id) { return kind * letters + id; }));
    }
    std::vector<float> logprobs(kinds);
    for (int kind = 0; kind < kinds; ++kind) {
      token_list text;
      for (int rest = kind; text.size() < text_length; rest /= letters) {
        logprobs[kind] += static_cast<float>(std::log(p(text)[rest % letters]));
        text.push_back(rest % letters);
      }
    }
    return misfit(counts, test_case{.rows = {logprobs}}.expected(0, false));
  }
};

}  // namespace

TEST_CASE("whole texts have the distribution of plain decoding, by block and by token") {
  dice random = dice_for(0);
  for (const toy_models& models : {toy_models{.settings = {.penalty = 3, .k = letters}},
                                   {.width = 130, .settings = {.penalty = 3}},
                                   {.settings = {.xtc_probability = 0.5f}}}) {
    for (const bool by_block : {true, false}) {
      INFO("width ", models.width, ", xtc ", models.settings.xtc_probability, ", by block ", by_block);
      const std::uint64_t seed = random.bits();
      loop_case loop{.sequences = std::vector<sequence_data>(sequences), .capacity = text_length};
      for (int round = 0; round < text_length; ++round)
        loop.sequences = models.round(loop, by_block, seed, random).sequences;
      CHECK(models.misfit_of(loop.sequences) < deviations_allowed);
    }
  }
}

TEST_CASE("a block accepts more tokens, and just as many as it should") {
  dice random = dice_for(0);
  const loop_case loop{.sequences = std::vector<sequence_data>(2 * std::size_t{sequences})};
  const double allowed = deviations_allowed * draft_length / 2 / std::sqrt(loop.rows());
  for (const toy_models& models : {toy_models{.settings = {.k = letters}}, {.width = 130}}) {
    CHECK(models.expected_accepted(true) > models.expected_accepted(false) + 2 * allowed);
    for (const bool by_block : {true, false}) {
      const token_list accepted = models.round(loop, by_block, random.bits(), random).accepted;
      const double mean = std::accumulate(accepted.begin(), accepted.end(), 0.0) / loop.rows();
      CHECK(std::abs(mean - models.expected_accepted(by_block)) < allowed);
    }
  }
}

TEST_CASE("in a block, a likely token makes up for an unlikely one before it") {
  // The ratios p / q are 1/2 and then 2.
  draft_case call{.loop = {.sequences = std::vector<sequence_data>(100)}, .by_block = true, .is_dynamic = true};
  for (int row = 0; row < call.loop.rows(); ++row) {
    call.logits.insert(call.logits.end(), {{0, 0}, {0, -INFINITY}, {0, 0}});
    call.draft_logits.insert(call.draft_logits.end(), {{0, -INFINITY}, {0, 0}});
    call.drafts.insert(call.drafts.end(), {0, 0});
  }
  CHECK(verify(under_test(), call).accepted == token_list(100, 2));
  call.by_block = false;
  CHECK(std::ranges::count(verify(under_test(), call).accepted, 0) > 20);
}

TEST_CASE("a block gives only tokens that the chain leaves, and appends them as advance does") {
  int longest = 0;
  for (int number = 0; number < 150; ++number) {
    CAPTURE(number);
    dice random = dice_for(number);
    const draft_case call = random_block(under_test(), random, number % 2 == 0 ? 30 : random_width(random));
    longest = std::max(longest, static_cast<int>(std::ranges::max(check_rejection(under_test(), call).accepted)));
  }
  CHECK(longest > 3);
}

}  // namespace llmkit_test
