// `group_by_expert`, and the update of the bias from its counts.
#include <doctest/doctest.h>

#include <cmath>
#include <numeric>
#include <vector>

#include "support/checks.hpp"
#include "support/group_checks.hpp"
#include "support/refusal.hpp"

namespace llmkit_test {

TEST_CASE("a grouping that can be worked out on paper") {
  const grouped got = check_grouping(under_test(), {.ids = {2, 0, 2, -1, 0, 2}, .k = 2, .experts = 3, .block = 2});
  CHECK(got.offsets == integers{0, 2, 2, 5});
  CHECK(got.slots == integers{1, 4, 0, 2, 5, -1});
  CHECK(got.places == integers{2, 0, 3, -1, 1, 4});
  CHECK(got.aligned_slots == integers{1, 4, 0, 2, 5, 6, 6, 6});
  CHECK(got.block_experts == integers{0, 2, 2, -1});
  CHECK(got.padded_total == integers{6});
  CHECK(got.counts == integers{2, 0, 3});
  CHECK(got.overload == doctest::Approx(0.8));
}

TEST_CASE("a map makes experts local, and a capacity drops each one's latest slots") {
  const grouped got = check_grouping(
      under_test(), {.ids = {3, 1, 3, 0, 3, 4}, .experts = 2, .expert_map = integers{-1, 1, -1, 0}, .capacity = 2});
  CHECK(got.slots == integers{0, 2, 1, -1, -1, -1});
  CHECK(got.places == integers{0, 2, 1, -1, -1, -1});
  CHECK(got.counts == integers{3, 1});
}

TEST_CASE("no tokens give empty runs") {
  const grouped got = check_grouping(under_test(), {.k = 8, .experts = 4, .block = 16});
  CHECK(got.offsets == integers(5, 0));
  CHECK(got.padded_total == integers{0});
}

TEST_CASE("slots stay in order when every token chooses one expert") {
  integers in_order(100'000);
  std::iota(in_order.begin(), in_order.end(), 0);
  const grouped got = check_grouping(under_test(), {.ids = integers(in_order.size(), 7), .experts = 256, .block = 64});
  CHECK(got.slots == in_order);
  CHECK(got.overload == 255);
}

TEST_CASE("random groupings match a plain loop, whichever outputs are asked for") {
  for (const group_case& call : grouping_tour()) check_grouping(under_test(), call);
  for (int number = 0; number < 300; ++number) {
    dice random = dice_for(number);
    const group_case call = random_grouping(random, number % 10 == 0 ? 300'000 : 10'000);
    check_grouping(under_test(), call, random.chance(0.6) ? ~0u : static_cast<unsigned>(random.bits()) | 1u << 6);
  }
}

TEST_CASE("aligned_slot_count is the most that any routing needs") {
  CHECK(lk::aligned_slot_count({.experts = 4, .block = 8}, 1, 2) == 16);
  CHECK(lk::aligned_slot_count({.experts = 4, .block = 8}, 6, 2) == 40);
  CHECK(lk::aligned_slot_count({.experts = 4, .block = 8}, 11, 1) == 32);
  CHECK(lk::aligned_slot_count({.experts = 4, .block = 8}, 0, 2) == 0);
}

TEST_CASE("a grouping that makes no sense is refused, and writes nothing") {
  arena memory(under_test());
  const auto ids = memory.filled(6, 0);
  const auto room = memory.filled(100, unwritten);
  const auto refused = [&](const char* reason, const lk::expert_grouping& grouping, const lk::grouping_outputs& out) {
    CHECK_REFUSED(reason, under_test().call(group_call{lk::rows(ids, 3, 2), grouping, out}));
  };
  refused("experts is 0", {}, {.slots = room});
  refused("block is 0", {.experts = 4, .block = 0}, {.slots = room});
  refused("capacity is -1", {.experts = 4, .capacity = -1}, {.slots = room});
  refused("the aligned layout may have", {.experts = 4, .block = INT32_MAX}, {.slots = room});
  refused("expert_map is null or has size 0", {.experts = 4, .expert_map = std::span<int>()}, {.slots = room});
  refused("group_by_expert has no output", {.experts = 4}, {});
  refused("offsets has size 4; it must hold 5", {.experts = 4}, {.offsets = room.first(4)});
  refused("aligned_slots has size 31; it must hold 32", {.experts = 4, .block = 8}, {.aligned_slots = room.first(31)});
  refused("overlap", {.experts = 4}, {.slots = room, .places = room.subspan(5)});
  refused("overlap", {.experts = 4}, {.places = ids});
  CHECK(memory.read(room) == std::vector<int>(100, unwritten));
}

TEST_CASE("update_bias moves each expert towards the mean load") {
  arena memory(under_test());
  const auto bias = memory.copy_of<float>({0, 1, 2, 3});
  under_test().call(bias_call{std::span<const int>(memory.copy_of<int>({5, 2, 0, 1})), 0.25f, bias});
  CHECK(memory.read(bias) == std::vector<float>{-0.25f, 1, 2.25f, 3.25f});

  SUBCASE("with counts that no float tells apart, and a rate on the device") {
    constexpr std::int64_t many = std::int64_t{1} << 40;
    const std::span<const std::int64_t> counts = memory.copy_of<std::int64_t>({many, many + 1, many, many});
    under_test().call(bias_call{counts, lk::on_device(memory.filled(1, 0.5f).data()), bias});
    CHECK(memory.read(bias) == std::vector<float>{0.25f, 0.5f, 2.75f, 3.75f});
  }
  SUBCASE("with more experts than threads") {
    std::vector<int> counts(1001);
    std::iota(counts.begin(), counts.end(), 0);
    std::vector<float> right(500, 1);
    right.push_back(0);
    right.resize(counts.size(), -1);
    const auto many = memory.filled(counts.size(), 0.0f);
    under_test().call(bias_call{std::span<const int>(memory.copy_of(counts)), 1.0f, many});
    CHECK(memory.read(many) == right);
  }
  SUBCASE("unless the call is refused") {
    const std::span<const int> counts = memory.filled(6, 1);
    CHECK_REFUSED("bias has size 4; it must hold 6", under_test().call(bias_call{counts, 1.0f, bias}));
    CHECK_REFUSED("bias has size 4, but counts has 3", under_test().call(bias_call{counts.first(3), 1.0f, bias}));
    CHECK_REFUSED("rate is -1", under_test().call(bias_call{counts.first(4), -1.0f, bias}));
    CHECK_REFUSED("counts has size 0", under_test().call(bias_call{counts.first(0), 1.0f, bias}));
  }
}

}  // namespace llmkit_test
