// Limits that are too large for the random tests to meet: each is taken at its value, and refused one past it.
#include <doctest/doctest.h>

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

#include "support/checks.hpp"
#include "support/refusal.hpp"
#include "support/route_checks.hpp"

namespace llmkit_test {
namespace {

/// One row, in which the last entry is the best.
test_case rising_row(int width) {
  test_case call{.rows = {std::vector<float>(width)}};
  std::iota(call.rows[0].begin(), call.rows[0].end(), 0.0f);
  return call;
}

/// The entries that `chain` leaves of a rising row when only the device sees it, or -1 if the row is refused.
std::int64_t left_by_unchecked(const dynamic_chain& chain, int width) {
  const test_case call = rising_row(width);
  stored_case stored(under_test(), call);
  const auto chains = stored.memory.copy_of(std::vector{chain});
  stored.chain = join({}, {}, {lk::per_row(chains), 0});
  if (lk::has(stored.sample().status[0], lk::row_status::refused)) return -1;
  return std::ranges::count_if(stored.apply()[0], [](float score) { return score >= 0; });
}

std::int64_t left_by(const dynamic_chain& chain, int width) {
  const test_case call = rising_row(width);
  stored_case stored(under_test(), call);
  stored.chain = chain;
  return std::ranges::count_if(stored.apply()[0], [](float score) { return score >= 0; });
}

}  // namespace

TEST_CASE("route lists max_top experts, and as many shared ones") {
  const test_case token = rising_row(2000);
  check_against_reference(under_test(), route_case{token, lk::max_top, {.count = lk::max_top}});
  CHECK_REFUSED("it must be 1 to 1024", route(under_test(), {token, lk::max_top + 1}));
  CHECK_REFUSED("shared.count is 1025", route(under_test(), {token, 1, {.count = lk::max_top + 1}}));
}

TEST_CASE("a row has max_groups groups, each scored by as many entries") {
  constexpr int most = lk::max_groups;
  const auto many = [](int groups) { return lk::top_groups({.groups = groups, .keep = 3}); };
  CHECK(left_by(many(most), 2 * most) == 6);
  CHECK(left_by_unchecked(many(most), 2 * most) == 6);
  CHECK_REFUSED("groups is 1025", left_by(many(most + 1), 2 * (most + 1)));
  CHECK(left_by_unchecked(many(most + 1), 2 * (most + 1)) == -1);

  const auto deep = [](int best) { return lk::top_groups({.groups = 2, .keep = 1, .best = best}); };
  CHECK(left_by(deep(most), 3000) == 1500);
  CHECK(left_by_unchecked(deep(most), 3000) == 1500);
  CHECK_REFUSED("best is 1025", left_by(deep(most + 1), 3000));
  CHECK(left_by_unchecked(deep(most + 1), 3000) == -1);
}

TEST_CASE("a chain has max_group_stages stages that choose groups") {
  dynamic_chain halving;
  for (int i = 1; i <= lk::max_group_stages; ++i) halving |= lk::top_groups({.groups = 1 << i, .keep = 1});
  CHECK(left_by(halving, 64) == 64 >> lk::max_group_stages);
  CHECK(left_by_unchecked(halving, 64) == 64 >> lk::max_group_stages);
  halving |= lk::top_groups({.groups = 64, .keep = 1});
  CHECK_REFUSED("it must have at most 4", left_by(halving, 64));
  CHECK(left_by_unchecked(halving, 64) == -1);
}

TEST_CASE("a choose_by holds no other") {
  const auto best = [](int k) { return lk::choose_by(lk::top_k(k)); };
  CHECK(left_by_unchecked(best(8) | best(4) | best(2), 64) == 2);
  CHECK_REFUSED("choose_by cannot hold another", left_by(lk::choose_by(best(4)), 64));
  CHECK(left_by_unchecked(lk::choose_by(best(4)), 64) == -1);
  CHECK(left_by_unchecked(best(8) | lk::choose_by(best(4) | best(2)), 5000) == -1);
}

TEST_CASE("a list has max_list entries") {
  arena memory(under_test());
  std::vector<int> ids(lk::max_list + 1, -1);
  ids[lk::max_list - 1] = 7;
  const std::span<int> stored = memory.copy_of(ids);
  CHECK(left_by(lk::ban(stored.first(lk::max_list)), 10) == 9);
  CHECK_REFUSED("the most is 4194304", left_by(lk::ban(stored), 10));
}

}  // namespace llmkit_test
