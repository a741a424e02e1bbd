#include "support/group_checks.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "backend/arena.hpp"
#include "support/test_case.hpp"
#include "support/text.hpp"

namespace llmkit_test {
namespace {

struct output {
  const char* name;
  integers grouped::* values;
  lk::detail::id_output lk::grouping_outputs::* array;
};

constexpr std::array outputs{output{"offsets", &grouped::offsets, &lk::grouping_outputs::offsets},
                             output{"slots", &grouped::slots, &lk::grouping_outputs::slots},
                             output{"places", &grouped::places, &lk::grouping_outputs::places},
                             output{"aligned_slots", &grouped::aligned_slots, &lk::grouping_outputs::aligned_slots},
                             output{"aligned_places", &grouped::aligned_places, &lk::grouping_outputs::aligned_places},
                             output{"block_experts", &grouped::block_experts, &lk::grouping_outputs::block_experts},
                             output{"padded_total", &grouped::padded_total, &lk::grouping_outputs::padded_total},
                             output{"counts", &grouped::counts, &lk::grouping_outputs::counts}};

bool wants(unsigned wanted, std::size_t number) { return (wanted >> number & 1) != 0; }

std::vector<integers> runs_of(const group_case& call) {
  std::vector<integers> runs(call.experts);
  for (std::int64_t slot = 0; std::int64_t id : call.ids) {
    if (call.expert_map) id = id >= 0 && id < std::ssize(*call.expert_map) ? (*call.expert_map)[id] : -1;
    if (id >= 0 && id < call.experts) runs[id].push_back(slot);
    ++slot;
  }
  return runs;
}

grouped expected_of(const group_case& call) {
  const std::int64_t slots = std::ssize(call.ids);
  grouped right;
  right.places = right.aligned_places = integers(slots, -1);
  for (int expert = 0; integers & run : runs_of(call)) {
    right.counts.push_back(std::ssize(run));
    run.resize(std::min<std::size_t>(run.size(), call.capacity));
    right.offsets.push_back(std::ssize(right.slots));
    for (const std::int64_t slot : run) {
      right.places[slot] = std::ssize(right.slots);
      right.aligned_places[slot] = std::ssize(right.aligned_slots);
      right.slots.push_back(slot);
      right.aligned_slots.push_back(slot);
    }
    while (right.aligned_slots.size() % call.block != 0) right.aligned_slots.push_back(slots);
    right.block_experts.resize(right.aligned_slots.size() / call.block, expert++);
  }
  right.offsets.push_back(std::ssize(right.slots));
  right.padded_total = {std::ssize(right.aligned_slots)};

  const std::int64_t aligned = lk::aligned_slot_count({call.experts, call.block}, call.tokens(), call.k);
  REQUIRE(aligned >= right.padded_total[0]);
  right.slots.resize(slots, -1);
  right.aligned_slots.resize(aligned, slots);
  right.block_experts.resize(aligned / call.block, -1);

  const double mean = std::accumulate(right.counts.begin(), right.counts.end(), 0.0) / call.experts;
  right.overload = mean == 0 ? 0 : static_cast<float>(static_cast<double>(std::ranges::max(right.counts)) / mean - 1);
  return right;
}

integers random_ids(dice& random, int count, int below) {
  const int among = random.one_of({1, 3, below, below, below});
  const int first = random.below(below);
  const double stray_chance = random.one_of({0.0, 0.0, 0.1, 1.0});
  integers ids(count);
  for (std::int64_t& id : ids) {
    id = random.chance(stray_chance) ? random.one_of({-1, below, INT32_MIN, INT32_MAX})
                                     : (first + random.below(among)) % below;
  }
  return ids;
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const group_case& self) {
  return out << self.tokens() << " tokens, k " << self.k << ", " << self.experts << " experts, block " << self.block
             << ", capacity " << self.capacity << (self.expert_map ? ", mapped" : "") << (self.wide ? ", wide" : "")
             << ", gap " << self.gap;
}

grouped group(backend& on, const group_case& call, unsigned wanted) {
  arena memory(on);
  integers spread;
  for (const std::int64_t id : call.ids) {
    if (!spread.empty() && (std::ssize(spread) + call.gap) % (call.k + call.gap) == 0)
      spread.resize(spread.size() + call.gap);
    spread.push_back(id);
  }
  group_call operation{stored_ids(memory, spread, call.wide).visit([&](auto ids) -> any_id_matrix {
    return lk::rows(ids, call.tokens(), call.k, call.k + call.gap);
  })};
  operation.grouping = {.experts = call.experts, .block = call.block, .capacity = call.capacity};
  if (call.expert_map) {
    stored_ids(memory, *call.expert_map, call.wide).visit([&](auto map) { operation.grouping.expert_map = map; });
  }

  grouped got = expected_of(call);  // for its sizes
  std::vector<stored_ids> stored;
  for (const output& each : outputs) {
    const bool is_wanted = wants(wanted, stored.size());
    stored.emplace_back(memory, integers((got.*each.values).size(), unwritten), call.wide);
    if (is_wanted) stored.back().visit([&](auto array) { operation.out.*each.array = array; });
  }
  const auto overload = memory.filled<float>(1, unwritten);
  if (wants(wanted, outputs.size())) operation.out.overload = overload;

  on.call(operation);
  for (std::size_t i = 0; i < outputs.size(); ++i) got.*outputs[i].values = stored[i].read();
  got.overload = memory.read(overload)[0];
  return got;
}

grouped check_grouping(backend& on, const group_case& call, unsigned wanted) {
  INFO(text(call));
  const grouped right = expected_of(call);
  grouped got = group(on, call, wanted);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (!wants(wanted, i)) continue;
    const integers& own = got.*outputs[i].values;
    const auto [at, other] = std::ranges::mismatch(own, right.*outputs[i].values);
    if (at != own.end()) FAIL_CHECK(text(outputs[i].name, "[", at - own.begin(), "] is ", *at, ", not ", *other));
  }
  if (wants(wanted, outputs.size())) CHECK(got.overload == doctest::Approx(right.overload).epsilon(1e-6));
  return got;
}

group_case random_grouping(dice& random, int most_slots) {
  group_case call{.k = random.one_of({1, 2, 6, 8, 33}),
                  .experts = random.one_of({1, 2, 8, 60, 256, 256, 896, 1024, 1500, 3000, 20'000}),
                  .block = random.one_of({1, 3, 16, 64, 128}),
                  .wide = random.chance(0.5),
                  .gap = random.one_of({0, 0, 1})};
  const int tokens = static_cast<int>(std::pow(most_slots / call.k + 1, std::sqrt(random.uniform()))) - random.below(2);
  const int global = random.chance(0.3) ? 4 * call.experts : 0;
  if (global > 0) call.expert_map = random_ids(random, global, 2 * call.experts);
  call.ids = random_ids(random, tokens * call.k, global > 0 ? global : call.experts);
  if (call.wide && tokens > 0) call.ids.back() = std::int64_t{1} << 32;
  if (random.chance(0.3)) call.capacity = random.one_of({0, 1, 5, tokens * call.k / call.experts});
  return call;
}

std::vector<group_case> grouping_tour() {
  dice random = dice_for(0);
  std::vector<group_case> tour;
  for (const int experts : {5, 256, 4000}) {  // the last one's tables do not fit a block's memory
    for (const int tokens : {0, 3, 200, 1100}) {
      integers ids(std::size_t{4} * tokens);
      for (std::int64_t& id : ids) id = random.below(experts + 2) - 1;
      tour.push_back({.ids = ids, .k = 4, .experts = experts, .block = 16});
    }
    tour.back().capacity = 10;
    tour.back().expert_map = random_ids(random, experts, experts);
  }
  return tour;
}

}  // namespace llmkit_test
