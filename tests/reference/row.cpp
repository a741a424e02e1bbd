#include "reference/row.hpp"

#include <algorithm>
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

}  // namespace

row::row(const std::vector<float>& scores, int index, bool fast_math)
    : index_(index), width_(static_cast<int>(scores.size())), fast_math_(fast_math) {
  for (int id = 0; id < width_; ++id) {
    const float score = fast_math && std::abs(scores[id]) < FLT_MIN ? 0 : to_score(scores[id]);
    if (score != -INFINITY) entries_.push_back({.id = id, .score = score});
    saw_nan_ |= std::isnan(scores[id]);
  }
  surely_ = entries_.size();
  sort();
}

double row::largest_error() const {
  double largest = 0;
  for (const entry& each : entries_) largest = std::max(largest, each.error);
  return largest;
}

double row::mass(std::size_t count) const {
  double total = 0;
  for (std::size_t i = 0; i < count; ++i) total += std::exp(entries_[i].score - best());
  return total;
}

// Exponentials and sums are in float, and each entry may lose 2^-40 of the best one's mass to fixed point.
double row::mass_error() const { return 8 * ulp + 0x1p-40 * static_cast<double>(possibly()); }

void row::map_in_order(double ulps, const std::function<double(double)>& function) {
  map(ulps, [&](double score, int /*id*/) { return function(score); });
}

void row::map_and_sort(double ulps, const std::function<double(double, int)>& function) {
  is_known_ &= surely() == possibly();
  map(ulps, function);
  sort();
  order_is_exact_ = largest_error() == 0;
}

void row::keep_first(int count) {
  cut(count, [](std::size_t /*count*/, int /*lean*/) { return 0; });
}

void row::keep_mass(double share, bool drop_crossing, int min_keep) {
  cut(min_keep, [&](std::size_t count, int lean) {
    // An error in the scores scales the odds of what stays against what goes.
    const double asked = std::clamp(share * (drop_crossing ? 1 + slack : 1 - slack), 0.0, 1.0);
    const double odds = std::exp(lean * std::min(2 * largest_error(), 600.0));
    const double target = mass(count) * asked * odds / (asked * odds + (1 - asked)) * (1 + lean * mass_error());
    double running = 0;
    for (std::size_t i = 0; i < count; ++i) {
      running += std::exp(entries_[i].score - best());
      if (drop_crossing ? running > target : running >= target) return drop_crossing ? i : i + 1;
    }
    return count;
  });
}

void row::keep_within(const std::function<double(std::size_t)>& distance, double error, int min_keep) {
  cut(min_keep, [&](std::size_t count, int lean) {
    const double furthest = distance(count) + lean * (error + 2 * largest_error());
    std::size_t length = 0;
    while (length < count && best() - entries_[length].score <= furthest) ++length;
    return length;
  });
}

// A shorter row never makes a cut keep more, so the bounds of one cut carry over to the next.
void row::cut(int min_keep, const std::function<std::size_t(std::size_t, int)>& length) {
  const std::size_t least = std::max(min_keep, 1);
  const double error = largest_error();
  const auto may_swap_at = [&](std::size_t edge) {
    return !order_is_exact_ && edge > 0 && edge < possibly() &&
           double{entries_[edge - 1].score} - entries_[edge].score <= 2 * error;
  };
  const auto leaning = [&](std::size_t count, int lean) -> std::size_t {
    if (count == 0) return 0;
    std::size_t edge = std::min(count, std::max(length(count, lean), least));
    while (may_swap_at(edge)) edge += lean;
    return edge;
  };
  surely_ = leaning(surely_, -1);
  entries_.resize(leaning(possibly(), +1));
}

void row::map(double ulps, const std::function<double(double, int)>& function) {
  std::size_t sure_losses = 0;
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    entry& each = entries_[i];
    const float score = to_score(function(each.score, each.id));
    double spread = 0;
    for (const double side : {-each.error, each.error}) {
      const float other = side == 0 ? score : to_score(function(each.score + side, each.id));
      is_known_ &= (other == -INFINITY) == (score == -INFINITY);
      if (other != score) spread = std::max(spread, std::abs(double{other} - score));
    }
    const double last_place = std::max<double>(ulp * std::abs(score), fast_math_ ? FLT_MIN : FLT_TRUE_MIN);
    each.error = spread + (ulps + (each.error > 0 ? 2 : 0)) * last_place;
    each.score = fast_math_ && std::abs(score) < FLT_MIN ? 0 : score;
    if (score == -INFINITY && i < surely_) ++sure_losses;
  }
  surely_ -= sure_losses;
  std::erase_if(entries_, [](const entry& each) { return each.score == -INFINITY; });
}

void row::sort() {
  std::ranges::sort(
      entries_, [](const entry& a, const entry& b) { return a.score != b.score ? a.score > b.score : a.id < b.id; });
}

}  // namespace llmkit_test::reference
