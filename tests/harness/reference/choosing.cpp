// Groups, and `choose_by`.
#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numeric>
#include <span>
#include <utility>

#include "reference/row.hpp"

namespace llmkit_test::reference {
namespace {

struct group_score {
  estimate sum = {-INFINITY};
  std::vector<std::uint64_t> kin = {};  ///< Of its terms, if the library surely adds just those.

  [[nodiscard]] bool surely_ties_with(const group_score& other) const {
    if (sum.error == 0 && other.sum.error == 0) return sum.value == other.sum.value;
    return !kin.empty() && kin == other.kin;
  }
};

/// `members` are in rank order.
group_score score_group(std::span<const entry> members, int best) {
  if (members.empty()) return {};
  const auto terms = members.first(std::min<std::size_t>(best, members.size()));
  group_score score{{0}};
  double magnitude = 0;
  for (const entry& term : terms) {
    score.sum.value += term.score;
    magnitude += std::abs(term.score);
    score.kin.push_back(term.kin);
  }

  double worst_error = 0;
  const entry& last = terms.back();
  for (const entry& each : members) {
    if (each.score + each.error < last.score - last.error) continue;
    worst_error = std::max(worst_error, each.error);
    if (&each > &last && each.kin != last.kin) score.kin.clear();
  }

  const auto count = static_cast<double>(terms.size());
  if (magnitude > FLT_MAX * (1 - count * ulp) && count > 1) {
    score.sum.error = INFINITY;
  } else if (worst_error == 0 && count <= 2 && (magnitude == 0 || std::abs(score.sum.value) >= FLT_MIN)) {
    score.sum.value = static_cast<float>(score.sum.value);
  } else {
    score.sum.error = count * (worst_error + ulp * magnitude + FLT_MIN);
  }
  return score;
}

}  // namespace

void row::keep_groups(int groups, int keep, int best, bool zero_rejected) {
  if (surely() != possibly()) return give_up();
  const int size = width() / groups;
  std::vector<std::vector<entry>> members(groups);
  for (const entry& each : entries_) members[each.id / size].push_back(each);
  std::vector<group_score> scores(groups);
  std::ranges::transform(members, scores.begin(), [&](const auto& own) { return score_group(own, best); });

  std::vector<int> order(groups);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater(), [&](int group) { return std::pair(scores[group].sum.value, -group); });
  std::vector<bool> stays(groups);
  for (const int kept : std::span(order).first(keep)) {
    stays[kept] = true;
    for (const int other : std::span(order).subspan(keep)) {
      const bool is_firm = members[other].empty() || scores[kept].sum.leaning(-1) > scores[other].sum.leaning(+1) ||
                           (kept < other && scores[kept].surely_ties_with(scores[other]));
      if (!is_firm) return give_up();
    }
  }

  if (!zero_rejected) return remove_if([&](int id) { return !stays[id / size]; });
  for (entry& each : entries_) {
    if (!stays[each.id / size]) each = {.id = each.id, .kin = 1};
  }
  sort();
  order_is_exact_ = false;
}

void row::start_choice() {
  before_choice_.resize(width());
  for (const entry& each : entries_) before_choice_[each.id] = each;
}

void row::end_choice() {
  choice_keys_.resize(width());
  for (entry& each : entries_) {
    choice_keys_[each.id] = {{each.score, each.error}, each.kin};
    const bool sure = each.sure;
    each = before_choice_[each.id];
    each.sure = sure;
  }
  sort();
  order_is_exact_ = false;
}

}  // namespace llmkit_test::reference
