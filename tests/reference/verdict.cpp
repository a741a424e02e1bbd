#include "reference/verdict.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "support/text.hpp"

namespace llmkit_test::reference {

std::string fault_in_scores(const row& expected, const std::vector<float>& scores) {
  if (!expected.is_known()) return "";
  const auto bounds = [&] { return text(", and ", expected.surely(), " to ", expected.possibly(), " should stay"); };

  std::vector<bool> may_stay(scores.size());
  for (std::size_t rank = 0; rank < expected.possibly(); ++rank) {
    const auto [id, score, error] = expected.entries()[rank];
    may_stay[id] = true;
    if (scores[id] == -INFINITY) {
      if (rank < expected.surely()) return text("id ", id, " was removed; its rank is ", rank, bounds());
    } else if (!(std::abs(double{scores[id]} - score) <= error + (expected.fast_math() ? FLT_MIN : 0))) {
      return text("id ", id, " has the score ", scores[id], " in place of ", score);
    }
  }
  for (std::size_t id = 0; id < scores.size(); ++id) {
    if (!may_stay[id] && scores[id] != -INFINITY) return text("id ", id, " stayed with ", scores[id], bounds());
  }
  return "";
}

std::string fault_in_draw(const row& expected, const noise& source, std::int64_t token, float logprob) {
  if (!expected.is_known()) return "";
  const auto& entries = expected.entries();
  const auto drawn = std::ranges::find(entries, token, &entry::id);
  if (drawn == entries.end()) return text("token ", token, " should have been removed");

  constexpr double float_error = 2e-5;  // of a few operations on numbers up to about 30
  const double error = float_error + 2 * expected.largest_error();
  const auto race = [&](const entry& each) { return each.score - expected.best() + source.gumbel(each.id); };
  const double to_beat = race(*drawn) + error;
  for (std::size_t rank = 0; rank < expected.surely(); ++rank) {
    if (race(entries[rank]) > to_beat) return text("token ", token, " should have lost to ", entries[rank].id);
  }

  const auto logprob_among = [&](std::size_t count) {
    return drawn->score - expected.best() - std::log(expected.mass(count));
  };
  const double least = logprob_among(expected.possibly()) - error;
  const double most = std::min(logprob_among(expected.surely()), 0.0) + error;
  if (!(logprob >= least && logprob <= most)) {
    return text("token ", token, " has the log-probability ", logprob, ", outside [", least, ", ", most, "]");
  }
  return "";
}

}  // namespace llmkit_test::reference
