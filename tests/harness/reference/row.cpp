#include "reference/row.hpp"

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>

namespace llmkit_test::reference {
namespace {

/// Rounds to a float that is finite, or to -inf for a score that is removed.
float to_score(double value) {
  constexpr double rounds_to_infinity = 0x1.ffffffp127;
  if (!(value > -rounds_to_infinity)) return -INFINITY;
  return static_cast<float>(std::clamp<double>(value, -FLT_MAX, FLT_MAX));
}

std::uint64_t next_kin(std::uint64_t kin, double score) {
  const std::uint64_t mixed = (kin ^ std::bit_cast<std::uint64_t>(score + 0.0)) * 0x9E3779B97F4A7C15;
  return (mixed ^ mixed >> 32) * 0xD6E8FEB86659FD93;
}

}  // namespace

row::row(const std::vector<float>& scores, row_setting setting)
    : setting_(setting), width_(static_cast<int>(scores.size())), order_is_exact_(setting.keeps_merged_order) {
  for (int id = 0; id < width_; ++id) {
    const float score = fast_math() && std::abs(scores[id]) < FLT_MIN ? 0 : to_score(scores[id]);
    if (score != -INFINITY) entries_.push_back({.id = id, .score = score, .kin = next_kin(0, score)});
    saw_nan_ |= std::isnan(scores[id]);
  }
  sort();
}

std::size_t row::surely() const { return std::ranges::count(entries_, true, &entry::sure); }

void row::map_in_order(double ulps, const std::function<double(double)>& function, double error) {
  map(ulps, [&](double score, int /*id*/) { return estimate{function(score), error}; });
  const auto merged = [](const entry& a, const entry& b) { return a.score == b.score && a.kin != b.kin; };
  has_merged_ |= std::ranges::adjacent_find(entries_, merged) != entries_.end();
}

void row::map_and_sort(const std::function<estimate(double, int)>& function) {
  for (entry& each : entries_) each.kin = next_kin(each.kin, function(each.score, each.id).value);
  map(0, function);
  sort();
  order_is_exact_ = false;
}

void row::remove_if(const std::function<bool(int)>& is_removed) {
  std::erase_if(entries_, [&](const entry& each) { return is_removed(each.id); });
}

void row::map(double ulps, const std::function<estimate(double, int)>& function) {
  for (entry& each : entries_) {
    const estimate result = function(each.score, each.id);
    const float score = to_score(result.value);
    double spread = 0;
    for (const double side : {-each.error, each.error}) {
      const float other = side == 0 ? score : to_score(function(each.score + side, each.id).value);
      is_known_ &= (other == -INFINITY) == (score == -INFINITY);
      if (other != score) spread = std::max(spread, std::abs(double{other} - score));
    }
    const double last_place = std::max<double>(ulp * std::abs(score), fast_math() ? FLT_MIN : FLT_TRUE_MIN);
    const double own_error = std::isfinite(result.value) ? result.error : 0;
    is_known_ &= !(std::abs(result.value + FLT_MAX) < own_error + ulps * ulp * FLT_MAX);  // it may or may not overflow
    each.error = spread + own_error + (ulps + (each.error > 0 || own_error > 0 ? 2 : 0)) * last_place;
    each.score = fast_math() && std::abs(score) < FLT_MIN ? 0 : score;
  }
  std::erase_if(entries_, [](const entry& each) { return each.score == -INFINITY; });
}

void row::sort() {
  std::ranges::sort(
      entries_, [](const entry& a, const entry& b) { return a.score != b.score ? a.score > b.score : a.id < b.id; });
}

}  // namespace llmkit_test::reference
