// Every path of routing in few launches, for compute-sanitizer too; the device function; and graphs.
#include <doctest/doctest.h>

#include <algorithm>
#include <vector>

#include "gpu/fixtures.hpp"
#include "gpu/gate_kernel.hpp"
#include "support/group_checks.hpp"
#include "support/random_routes.hpp"

namespace llmkit_test {
namespace {

test_case gate_batch(int tokens, int experts, int number = 0) {
  dice random = dice_for(number);
  test_case batch;
  for (int token = 0; token < tokens; ++token) {
    batch.add_row(random.one_of({"flat", "flat", "few values", "with NaN", "mostly masked"}), experts, random);
  }
  return batch;
}

router_chain router_with(arena& memory, lk::group_choice groups, int k) {
  std::vector<float> bias(max_gate_experts);
  std::ranges::generate(bias, [random = dice_for(1)]() mutable { return 0.1 * random.normal(); });
  return lk::sigmoid() | lk::choose_by(lk::bias(memory.copy_of(bias)) | lk::top_groups(groups) | lk::top_k(k)) |
         lk::normalize() | lk::scale(2.5f);
}

routed route_in_own_kernel(gpu_backend& on, stored_case& stored, const router_chain& chain, int k) {
  const int tokens = stored.source().count();
  const auto logits = std::get<lk::row_span<float>>(stored.input.scores);
  const auto ids = stored.memory.filled<std::int64_t>(std::size_t{1} * tokens * k, unwritten);
  const stored_matrix weights(stored.memory, matrix(tokens, std::vector<float>(k, unwritten)));
  const auto status = stored.memory.uninitialised<lk::row_status>(tokens);
  route_in_warps(on.stream(), {chain, logits.data_handle(), tokens, static_cast<int>(logits.extent(1)), k, ids.data(),
                               std::get<lk::row_span<float>>(weights.view()).data_handle(), status.data()});
  routed got{{}, weights.read(), stored.memory.read(status)};
  for (int token = 0; token < tokens; ++token)
    got.ids.push_back(stored.memory.read(ids.subspan(std::size_t{1} * token * k, k)));
  return got;
}

}  // namespace

TEST_CASE("the tours of route and of grouping match the reference") {
  for (const route_case& call : route_tour()) {
    gpu_backend on;  // with new scratch, in which initcheck knows what has not been written
    check_against_reference(on, call);
  }
  for (const group_case& call : grouping_tour()) {
    gpu_backend on;
    check_grouping(on, call);
  }
}

TEST_CASE("a warp of a user's kernel gets the bits that route gives") {
  for (const auto& [experts, k] : {std::pair{256, 8}, {256, 40}, {160, 6}, {16, 2}}) {
    gpu_backend on;
    const test_case batch = gate_batch(11, experts);
    stored_case stored(on, batch);
    const router_chain chain = router_with(stored.memory, {.groups = 8, .keep = 4}, k);
    stored.chain = dynamic_chain(chain);
    CHECK(difference(route_in_own_kernel(on, stored, chain, k), route(stored, k)) == "");
  }
}

TEST_CASE("a warp refuses what does not fit") {
  const auto status_for = [](int experts, lk::group_choice groups, int k) {
    gpu_backend on;
    const test_case batch{.rows = {std::vector<float>(experts)}};
    stored_case stored(on, batch);
    return route_in_own_kernel(on, stored, router_with(stored.memory, groups, k), k).status.at(0);
  };
  const lk::row_status refused = lk::row_status::dead | lk::row_status::refused;
  CHECK(status_for(12, {4, 2}, 2) == lk::row_status::ok);
  CHECK(status_for(12, {4, 2}, 13) == refused);
  CHECK(status_for(max_gate_experts + 4, {4, 2}, 2) == refused);
  CHECK(status_for(12, {5, 2}, 2) == refused);
  CHECK(status_for(12, {0, 2}, 2) == refused);
  CHECK(status_for(12, {4, 5}, 2) == refused);
}

// Each kernel may start before the one before it ends, so this would show one that reads too early.
TEST_CASE("a graph of route, group, gather and combine follows new logits and a new count of tokens") {
  constexpr int tokens = 700;
  constexpr int k = 8;
  constexpr int slots = tokens * k;
  gpu_backend on;
  arena memory(on);
  const lk::expert_grouping grouping{.experts = v3_experts};
  on.place().reserve(grouping, tokens, k);
  const router_chain chain = router_with(memory, {.groups = 8, .keep = 4}, k);
  const auto logits = memory.uninitialised<float>(std::size_t{tokens} * v3_experts);
  const auto live = memory.uninitialised<int>(1);
  const auto ids = memory.uninitialised<int>(slots);
  const auto weights = memory.uninitialised<float>(slots);
  const auto places = memory.uninitialised<int>(slots);
  const auto ones = memory.filled(std::size_t{tokens} * 4, 1.0f);
  const auto by_expert = lk::rows(memory.uninitialised<float>(std::size_t{slots} * 4), slots, 4);
  const auto sums = memory.uninitialised<float>(ones.size());

  const graph layer(on.stream(), [&] {
    on.route(chain, {lk::rows(logits, tokens, v3_experts), live.data()},
             {.ids = lk::rows(ids, tokens, k), .weights = lk::rows(weights, tokens, k)});
    on.call(group_call{lk::rows(ids, tokens, k), grouping, {.places = places}});
    on.call(gather_call<float>{lk::rows(ones, tokens, 4), lk::rows(places, tokens, k), by_expert});
    on.call(
        combine_call{by_expert, lk::rows(places, tokens, k), lk::rows(weights, tokens, k), lk::rows(sums, tokens, 4)});
  });
  CHECK(layer.nodes() == 5);

  dice random = dice_for(0);
  for (const int count : {tokens, 1, 333, 0, tokens}) {
    std::vector<float> values(logits.size());
    std::ranges::generate(values, [&] { return random.normal(); });
    memory.write(logits, values);
    memory.write(live, {count});
    layer.replay();

    const std::vector<int> chosen = memory.read(ids);
    const std::vector<int> placed = memory.read(places);
    const integers right =
        check_grouping(on, {.ids = {chosen.begin(), chosen.end()}, .k = k, .experts = v3_experts}).places;
    CHECK(std::ranges::equal(placed, right));
    std::vector<float> totals(sums.size());
    std::fill_n(totals.begin(), 4 * count, 2.5f);
    CHECK(std::ranges::equal(memory.read(sums), totals, [](float a, float b) { return std::abs(a - b) < 1e-5f; }));
  }
}

}  // namespace llmkit_test
