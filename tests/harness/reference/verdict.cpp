#include "reference/verdict.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <functional>

#include "support/text.hpp"

namespace llmkit_test::reference {
namespace {

/// The row that the library left, in rank order as far as that is fixed.
class ranking {
 public:
  ranking(const row& expected, const std::vector<float>& scores) : scores_(scores), kin_(scores.size()) {
    for (std::size_t id = 0; id < scores.size(); ++id) {
      kin_[id] = id;
      if (scores[id] != -INFINITY) falling_.push_back(scores[id]);
    }
    std::ranges::sort(falling_, std::greater());
    for (const float score : falling_) mass_ += std::exp(double{score} - falling_[0]);
    if (!expected.is_known()) return;
    for (const entry& each : expected.entries()) kin_[each.id] = each.kin;
  }

  [[nodiscard]] std::size_t size() const { return falling_.size(); }
  [[nodiscard]] bool is_live(std::int64_t id) const {
    return id >= 0 && id < std::ssize(scores_) && scores_[id] != -INFINITY;
  }

  /// Ties go by id, but a map may have made a tie of two scores that differed. That is not so for kin.
  [[nodiscard]] bool may_have_rank(std::int64_t id, std::int64_t rank) const {
    const auto tied = std::ranges::equal_range(falling_, scores_[id], std::greater());
    std::int64_t first = tied.begin() - falling_.begin() + 1;
    std::int64_t last = tied.end() - falling_.begin();
    const std::int64_t rivals = first < last ? std::ssize(scores_) : 0;
    for (std::int64_t other = 0; other < rivals; ++other) {
      if (scores_[other] != scores_[id] || kin_[other] != kin_[id]) continue;
      first += other < id ? 1 : 0;
      last -= other > id ? 1 : 0;
    }
    return rank >= first && rank <= last;
  }

  [[nodiscard]] bool may_have_logprob(std::int64_t id, float logprob) const {
    const double exact = double{scores_[id]} - falling_[0] - std::log(mass_);
    return exact < -FLT_MAX ? logprob <= -FLT_MAX : std::abs(logprob - exact) <= 2e-5 - 2 * ulp * exact;
  }

 private:
  const std::vector<float>& scores_;
  std::vector<std::uint64_t> kin_;
  std::vector<float> falling_;
  double mass_ = 0;
};

std::string fault_in_token(const ranking& left, std::int64_t token, float logprob, std::int64_t rank) {
  const bool is_right = left.is_live(token) ? left.may_have_rank(token, rank) && left.may_have_logprob(token, logprob)
                                            : rank == 0 && logprob == -INFINITY;
  return is_right ? ""
                  : text("score_tokens gives token ", token, " the rank ", rank, " and the log-probability ", logprob);
}

}  // namespace

std::string fault_in_scores(const row& expected, const std::vector<float>& scores) {
  if (!expected.is_known()) return "";
  const auto bounds = [&] { return text(", and ", expected.surely(), " to ", expected.possibly(), " should stay"); };

  std::vector<bool> may_stay(scores.size());
  for (std::size_t rank = 0; rank < expected.possibly(); ++rank) {
    const entry& each = expected.entries()[rank];
    const float score = scores[each.id];
    may_stay[each.id] = true;
    if (score == -INFINITY) {
      if (each.sure) return text("id ", each.id, " was removed; its rank is ", rank, bounds());
    } else if (!(std::abs(double{score} - each.score) <= each.error + (expected.fast_math() ? FLT_MIN : 0))) {
      return text("id ", each.id, " has the score ", score, " in place of ", each.score);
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
  const double to_beat = drawn->error + source.gumbel(drawn->id) + float_error;
  for (const entry& each : entries) {
    if (each.sure && double{each.score} - drawn->score - each.error + source.gumbel(each.id) > to_beat) {
      return text("token ", token, " should have lost to ", each.id);
    }
  }

  const estimate right = expected.logprob(drawn->id);
  if (right.admits(logprob)) return "";
  return text("token ", token, " has the log-probability ", logprob, ", not ", right.value, " +- ", right.error);
}

std::string fault_in_token_scores(const row& expected, const std::vector<float>& scores, std::int64_t token,
                                  const token_scores& got) {
  const ranking left(expected, scores);
  if (std::string fault = fault_in_token(left, token, got.logprob, got.rank); !fault.empty()) return fault;
  std::vector<bool> is_listed(scores.size());
  for (std::size_t i = 0; i < got.top_ids.size(); ++i) {
    const std::int64_t id = got.top_ids[i];
    const float logprob = got.top_logprobs[i];
    const auto rank = static_cast<std::int64_t>(i + 1);
    if (i < left.size()
            ? !left.is_live(id) || is_listed[id] || !left.may_have_rank(id, rank) || !left.may_have_logprob(id, logprob)
            : id != -1 || logprob != -INFINITY) {
      return text("score_tokens lists ", id, " with ", logprob, " at rank ", rank, " of ", left.size());
    }
    if (id == token && id >= 0 && rank != got.rank)
      return text("token ", id, " has the ranks ", rank, " and ", got.rank);
    if (id >= 0) is_listed[id] = true;
  }
  return "";
}

std::string fault_in_list_scores(const row& expected, const std::vector<float>& scores,
                                 const std::vector<std::int64_t>& tokens, const std::vector<float>& logprobs,
                                 const std::vector<std::int64_t>& ranks) {
  const ranking left(expected, scores);
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    if (const std::string fault = fault_in_token(left, tokens[i], logprobs[i], ranks[i]); !fault.empty())
      return text("in column ", i, ", ", fault);
  }
  return "";
}

std::string fault_in_entropy(const std::vector<float>& scores, float entropy) {
  const double best = std::ranges::max(scores);
  double mass = 0;
  double weighted_depth = 0;
  for (const float score : scores) {
    if (score == -INFINITY) continue;
    mass += std::exp(score - best);
    weighted_depth += std::exp(score - best) * (best - score);
  }
  const double exact = mass > 0 ? std::log(mass) + weighted_depth / mass : 0;
  return std::abs(entropy - exact) <= 2e-5 ? "" : text("the entropy is ", entropy, ", not ", exact);
}

}  // namespace llmkit_test::reference
