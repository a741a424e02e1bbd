#include "reference/listing.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "support/text.hpp"

namespace llmkit_test::reference {
namespace {

bool may_come_before(const row& left, const listing& got, std::size_t first, std::size_t second) {
  const bool has_lower_id = got.ids[first] < got.ids[second];
  if (left.choice_keys().empty()) {
    return got.weights[first] > got.weights[second] || (got.weights[first] == got.weights[second] && has_lower_id);
  }
  const choice_key& a = left.choice_keys()[got.ids[first]];
  const choice_key& b = left.choice_keys()[got.ids[second]];
  if (a.kin == b.kin) return has_lower_id;
  return a.score.leaning(+1) > b.score.leaning(-1) || (a.score.leaning(+1) == b.score.leaning(-1) && has_lower_id);
}

/// If the first `live` are entries of `kept`, and the others fill the list.
std::string fault_with(std::size_t live, const row& kept, const listing& got) {
  if (got.is_dead != (live == 0)) return "the status is wrong about `dead`";
  std::vector<const entry*> of_id(kept.width());
  for (const entry& each : kept.entries()) of_id[each.id] = &each;
  std::vector<bool> is_listed(kept.width());
  for (std::size_t i = 0; i < live; ++i) {
    const entry* right = of_id[got.ids[i]];
    if (right == nullptr) return text("id ", got.ids[i], " at ", i, " should not be chosen");
    if (!estimate{right->score, right->error}.admits(got.weights[i])) {
      return text("id ", right->id, " weighs ", got.weights[i], ", not ", right->score, " +- ", right->error);
    }
    if (i > 0 && !may_come_before(kept, got, i - 1, i))
      return text("id ", right->id, " at ", i, " should come earlier");
    is_listed[right->id] = true;
  }
  for (const entry& each : kept.entries()) {
    if (each.sure && !is_listed[each.id]) return text("id ", each.id, " is missing");
  }
  for (std::size_t i = live, unused = 0; i < got.ids.size(); ++i, ++unused) {
    while (is_listed[unused]) ++unused;
    if (got.ids[i] != static_cast<std::int64_t>(unused) || got.weights[i] != 0) {
      return text("position ", i, " has id ", got.ids[i], " and weight ", got.weights[i], ", not ", unused, " and 0");
    }
  }
  return "";
}

}  // namespace

std::string fault_in_listing(const row& left, const listing& got) {
  std::vector<std::int64_t> sorted(got.ids.begin(), got.ids.end());
  std::ranges::sort(sorted);
  if (sorted.front() < 0 || sorted.back() >= left.width()) return "an id lies outside the row";
  if (std::ranges::adjacent_find(sorted) != sorted.end()) return "an id is listed twice";
  if (!std::ranges::all_of(got.weights, [](float weight) { return std::isfinite(weight); }))
    return "a weight is not finite";
  if (!left.is_known()) return "";

  row kept = left;
  const std::size_t k = got.ids.size();
  kept.keep_first(static_cast<int>(k));
  // A live entry may weigh 0, so the weights do not tell where the filling starts.
  const std::size_t most = std::min(k, left.possibly());
  for (std::size_t live = std::min(k, left.surely()); live < most; ++live) {
    if (fault_with(live, kept, got).empty()) return "";
  }
  return fault_with(most, kept, got);
}

}  // namespace llmkit_test::reference
