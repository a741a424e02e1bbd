#include "support/select_checks.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <functional>
#include <string>

#include "reference/verdict.hpp"
#include "support/text.hpp"

namespace llmkit_test {
namespace {

std::vector<float> pooled_row(const test_case& batch, lk::pool by) {
  std::vector<float> pooled(batch.rows[0].size(), -INFINITY);
  for (int row = 0; row < batch.count() && !batch.is_padding(row); ++row) {
    for (std::size_t id = 0; id < pooled.size(); ++id) {
      const float score = batch.rows[row][id];
      if (!(score > -INFINITY)) continue;
      pooled[id] =
          by == lk::pool::max ? std::max(pooled[id], score) : std::max(pooled[id], 0.0f) + std::max(score, 0.0f);
    }
  }
  return pooled;
}

bool has_nan(const std::vector<float>& row) {
  return std::ranges::any_of(row, [](float score) { return std::isnan(score); });
}

lk::row_status status_for(const select_case& call, const test_case& seen, int row, bool is_empty) {
  if (seen.is_padding(row)) return lk::row_status::ok;
  bool saw_nan = has_nan(seen.rows[row]);
  for (int r = 0; call.pool && r < call.batch.count() && !call.batch.is_padding(r); ++r) {
    saw_nan = saw_nan || has_nan(call.batch.rows[r]);
  }
  return (is_empty ? lk::row_status::dead : lk::row_status::ok) |
         (saw_nan ? lk::row_status::saw_nan : lk::row_status::ok);
}

/// The scores of all ids, with -inf for those that are not listed.
std::vector<float> spread(const whole_list& list) {
  std::vector<float> scores(list.width, -INFINITY);
  for (std::size_t i = 0; i < list.listed.size(); ++i) scores.at(list.listed[i]) = list.scores[i];
  return scores;
}

/// A map may round different scores to one, and those keep the order that they had.
std::string fault_in_ranking(const whole_list& ranked, const std::vector<float>& input, bool may_reorder,
                             bool fast_math) {
  const auto input_at = [&](std::size_t rank) {
    const float score = std::min(input[ranked.listed[rank]], FLT_MAX);
    return fast_math && std::abs(score) < FLT_MIN ? 0 : score;
  };
  for (std::size_t i = 1; i < ranked.listed.size(); ++i) {
    if (ranked.scores[i - 1] < ranked.scores[i]) return text("the score at ", i, " is above the one before");
    if (may_reorder) continue;
    const float before = input_at(i - 1);
    const float own = input_at(i);
    if (before < own || (before == own && ranked.listed[i - 1] > ranked.listed[i]))
      return text("rank ", i, " is wrong");
  }
  return "";
}

std::string fault_in_row(const select_case& call, const test_case& seen, int row, const whole_list& by_id,
                         const whole_list& by_rank, bool fast_math) {
  if (std::ranges::adjacent_find(by_id.listed, std::greater_equal{}) != by_id.listed.end())
    return "the ids do not ascend";
  for (const whole_list* list : {&by_id, &by_rank}) {
    if (std::ranges::any_of(list->listed, [&](auto id) { return id < 0 || id >= list->width; })) return "a stray id";
    if (std::ranges::any_of(list->scores, [](float score) { return !std::isfinite(score); })) return "a stray score";
    if (list->status != status_for(call, seen, row, list->listed.empty())) return "the status is wrong";
  }
  if (by_id.width == 0) return "";
  if (by_rank.listed.size() != by_id.listed.size() || spread(by_rank) != spread(by_id)) return "the orders disagree";
  return reference::fault_in_scores(seen.expected(row, fast_math), spread(by_id)) +
         fault_in_ranking(by_rank, seen.rows[row], call.may_reorder, fast_math);
}

}  // namespace

test_case select_case::seen() const {
  test_case view = batch;
  if (pool) {
    view.rows = {pooled_row(batch, *pool)};
    view.first_rows.reset();
  }
  for (std::size_t row = 0; row < starts.size(); ++row) {
    const std::int64_t start = std::clamp<std::int64_t>(starts[row], 0, width());
    const auto first = batch.rows[row].begin() + start;
    view.rows[row].assign(first, first + std::clamp<std::int64_t>(lengths[row], 0, width() - start));
  }
  return view;
}

std::ostream& operator<<(std::ostream& out, const select_case& self) {
  out << self.batch << (self.pool ? "; pooled" : "");
  for (std::size_t row = 0; row < self.starts.size(); ++row)
    out << "; " << self.lengths[row] << " from " << self.starts[row];
  return out;
}

any_source source_of(const select_case& call, arena& memory) {
  if (call.pool) return *call.pool;
  if (call.starts.empty()) return {};
  return window_call{lk::per_row(memory.copy_of(call.starts)), lk::per_row(memory.copy_of(call.lengths))};
}

void select(stored_case& stored, const select_case& call, const lk::index_outputs& out) {
  stored.on().select(stored.chain, stored.input, out, source_of(call, stored.memory), stored.noise);
}

std::vector<whole_list> whole_lists(stored_case& stored, const select_case& call, bool by_rank) {
  arena memory(stored.on());
  const stored_indices out(memory, call.rows(), {.capacity = call.width(), .has_scores = true, .by_rank = by_rank});
  select(stored, call, out.outputs());
  std::vector<whole_list> lists = out.read();
  const test_case seen = call.seen();
  for (int row = 0; row < call.rows(); ++row) {
    lists[row].width = seen.is_padding(row) ? 0 : static_cast<int>(seen.rows[row].size());
  }
  return lists;
}

std::vector<whole_list> whole_lists(backend& on, const select_case& call, bool by_rank) {
  stored_case stored(on, call.batch);
  return whole_lists(stored, call, by_rank);
}

std::vector<whole_list> check_selection(backend& on, const select_case& call, dice& random, int choices) {
  INFO(call);
  stored_case stored(on, call.batch);
  const test_case seen = call.seen();
  const std::vector<whole_list> by_id = whole_lists(stored, call);
  std::vector<whole_list> by_rank = whole_lists(stored, call, true);
  for (int row = 0; row < call.rows(); ++row) {
    CAPTURE(row);
    REQUIRE(fault_in_row(call, seen, row, by_id[row], by_rank[row], on.has_fast_math()) == "");
  }
  for (; choices > 0; --choices) {
    const auto length = static_cast<int>(by_id[random.below(call.rows())].listed.size());
    const output_choice choice = random_outputs(random, call.rows(), call.width(), length, true);
    INFO(choice);
    arena memory(on);
    const stored_indices out(memory, call.rows(), choice);
    select(stored, call, out.outputs());
    CHECK(out.fault(by_rank) == "");
  }
  return by_rank;
}

}  // namespace llmkit_test
