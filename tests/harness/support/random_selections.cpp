#include "support/random_selections.hpp"

#include <algorithm>
#include <cmath>
#include <llmkit/engine/common/rank_guess.hpp>
#include <llmkit/engine/top_k/tuning.hpp>
#include <llmkit/team/serial.hpp>
#include <string_view>
#include <utility>

#include "support/chooser.hpp"
#include "support/random_cases.hpp"

namespace llmkit_test {
namespace {

void add_windows(select_case& call, dice& random) {
  const int width = call.width();
  for (int row = 0; row < call.batch.count(); ++row) {
    call.starts.push_back(random.one_of<std::int64_t>(
        {0, 0, random.below(width), random.below(width) / 8, 4, -3, width, std::int64_t{1} << 40, INT64_MIN}));
    call.lengths.push_back(random.one_of<std::int64_t>(
        {width, random.below(width + 1), random.below(width + 1), 1, 0, -4, INT32_MAX, std::int64_t{1} << 32}));
  }
}

/// In sixteenths, which add up exactly in any order.
void make_pooled(select_case& call, dice& random) {
  call.pool = random.one_of({lk::pool::max, lk::pool::relu_sum});
  const int width = call.width();
  call.batch.rows.assign(width > 5000 ? 3 : random.one_of({1, 2, 5, 64, 65, 150}), std::vector<float>(width));
  const double removed_share = random.one_of({0.0, 0.0, 0.5, 0.99});
  for (std::vector<float>& row : call.batch.rows) {
    for (float& score : row) {
      score = static_cast<float>(std::clamp(std::round(16 * (1.5 * random.normal() - 1)), -127.0, 127.0) / 16);
      if (random.chance(removed_share)) score = random.chance(1.0 / width) ? NAN : -INFINITY;
    }
  }
  call.batch.seed = 1;
  call.batch.step = 0;
  call.batch.shapes = "sixteenths";
  call.batch.first_rows.reset();
  if (random.chance(0.4)) call.batch.first_rows = random.below(call.batch.count() + 3) - 1;
}

select_case random_source(dice& random, int width) {
  select_case call{random_batch(random, width)};
  if (random.chance(0.3)) {
    add_windows(call, random);
  } else if (random.chance(0.25)) {
    make_pooled(call, random);
  }
  return call;
}

select_case rows_of(std::initializer_list<std::string_view> shapes, int width, std::vector<stage> chain,
                    dtype type = dtype::f32) {
  dice random = dice_for(width);
  select_case call{{.chain = std::move(chain), .storage = {.type = type}}};
  for (const std::string_view shape : shapes) call.batch.add_row(shape, width, random);
  return call;
}

/// Tells which entries the guess looks at.
struct watched_row {
  std::vector<int>* seen;
  int width;
  int first = 0;

  [[nodiscard]] float at(int id) const {
    seen->push_back(first + id);
    return 0;
  }
  [[nodiscard]] watched_row from(int id) const { return {seen, width - id, first + id}; }
  static void prefetch(const lk::detail::serial_team& /*team*/, lk::detail::tile_span /*span*/) {}
};

/// Rows in which the sampled entries are too high or too low, so that guesses miss.
select_case against_the_sample(int width, int k) {
  namespace detail = lk::detail;
  std::vector<int> seen;
  detail::count_storage storage{};
  std::vector<detail::listed_entry> list(detail::max_listed);
  const watched_row watched{&seen, width};
  const detail::count_space space{&storage, list.data(), detail::max_listed};
  (void)detail::rank_guess(detail::serial_team{}, watched, space, {.count = k}).range(4, space.capacity, {});

  select_case call = rows_of({"flat", "flat", "flat", "flat", "constant"}, width, {top_k(k)});
  for (int row = 0; const float shift : {50.0f, 0.5f, -0.7f, -50.0f, -50.0f}) {
    for (const int id : seen) call.batch.rows[row][id] += shift;
    ++row;
  }
  return call;
}

}  // namespace

int random_selection_width(dice& random) {
  if (random.chance(0.02)) return random.one_of({131'072, 163'840, 163'841});
  if (random.chance(0.15)) return random.one_of({4096, 4097, 32'641, 36'864, 65'537});
  if (random.chance(0.2)) return 1 + random.below(130);
  return random_width(random);
}

select_case random_counted_selection(dice& random, int width) {
  select_case call = random_source(random, width);
  const chooser any(call.batch, random);
  const auto any_k = [&] {
    return random.one_of({1, 16, 2048, width / 4, width / 2, width - 3, width, width + 1, 0, 1 + random.below(width)});
  };
  for (int left = random.one_of({0, 1, 1, 1, 1, 2, 3}); left > 0; --left) {
    if (random.chance(0.7)) {
      call.batch.chain.push_back(top_k(any.any_form(any_k)));
    } else if (random.chance(0.6)) {
      call.batch.chain.push_back(above(any.real({0, 1.5f, 15, -90, -INFINITY, INFINITY}, -4, 4)));
    } else {
      call.batch.chain.push_back(temperature(any.real({0, 1, 0.5f}, 0.1f, 3)));
    }
  }
  return call;
}

select_case random_selection(dice& random, int width) {
  if (random.chance(0.5)) return {.batch = random_case_with_every_stage(random, width), .may_reorder = true};
  select_case call = random_source(random, width);
  add_random_stages(call.batch, random.one_of({1, 2, 3}), random);
  return call;
}

std::vector<select_case> selection_tour() {
  std::vector<select_case> calls{
      rows_of({"flat", "constant", "with NaN", "dead"}, 72, {top_k(16)}),
      rows_of({"flat", "few values", "mostly masked"}, 3001, {top_k(700)}),
      rows_of({"flat", "constant", "with infinities", "mostly masked"}, 33'000, {top_k(2048)}),
      rows_of({"flat", "rising"}, 33'001, {above(0.5f), top_k(8192)}, dtype::bf16),
      rows_of({"few values"}, 36'864, {top_k(36'480)}),
      rows_of({"rising", "crowded"}, 170'000, {top_k(per_row<int>({85'000, 300}))}), against_the_sample(40'000, 2048),
      // The wide engine: a shortlist, a wide row of several spans, and a dead row.
      rows_of({"peaked", "flat", "dead"}, 70'000, {top_k(per_row<int>({100, 5000, 9})), top_p(0.99f)})};

  dice random = dice_for(0);
  for (const bool is_counted : {true, false}) {
    std::vector<stage> chain{top_k(600)};
    if (!is_counted) chain.push_back(min_p(1e-3f));
    calls.push_back(rows_of({"flat", "flat", "flat", "flat"}, 40'000, chain));
    calls.back().starts = {3, 20'000, 100, 0};
    calls.back().lengths = {39'000, 900, 0, 5};
    calls.back().batch.first_rows = 3;
    calls.push_back(rows_of({"flat"}, is_counted ? 33'000 : 1000, chain));
    make_pooled(calls.back(), random);
  }
  return calls;
}

}  // namespace llmkit_test
