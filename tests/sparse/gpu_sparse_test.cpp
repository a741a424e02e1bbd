// Every path of sparse indexing in few launches, for compute-sanitizer; and its graphs and scratch.
#include <doctest/doctest.h>

#include <cstddef>
#include <cstdint>
#include <vector>

#include "gpu/fixtures.hpp"
#include "support/random_selections.hpp"
#include "support/subset_checks.hpp"

namespace llmkit_test {

TEST_CASE("the tour of select matches the reference, on whole rows and on shared ones") {
  dice random = dice_for(0);
  for (const select_case& call : selection_tour()) {
    gpu_backend on;  // with new scratch, in which initcheck knows what has not been written
    force_splits(on, 3);
    const std::vector<whole_list> shared = check_selection(on, call, random);
    force_splits(on, 1, 128);
    CHECK(check_selection(on, call, random) == shared);
    force_cluster(on, 5);
    CHECK(check_selection(on, call, random) == shared);
  }
}

TEST_CASE("subsets, conversions and unions, at each kind of width") {
  gpu_backend on;
  dice random = dice_for(0);
  for (const int width : {72, 3001, 36'864, 170'001}) {
    check_random_subsets(on, width, random);
    check_random_conversions(on, width, random);
  }
  arena memory(on);
  const auto ones = lk::rows(memory.filled(7 * 301, 1.0f), 7, 301);
  lk::activation_stats stats;
  on.call(activation_call<float>{7, [&](std::int64_t /*first_row*/) { return ones; }, {.batch_size = 3}, &stats});
  CHECK(stats.counts == std::vector{301, 301});
}

TEST_CASE("any selection can be captured, and stays within the caller's scratch") {
  constexpr std::size_t guard_bytes = 256;
  for (const select_case& call : selection_tour()) {
    INFO(call);
    gpu_backend on;
    stored_case stored(on, call.batch);
    const std::vector<whole_list> expected = whole_lists(stored, call);

    const std::size_t bytes =
        lk::scratch_bytes(std::get<dynamic_chain>(stored.chain), call.batch.count(), call.width());
    const auto scratch = stored.memory.filled<std::uint8_t>(4 + bytes + guard_bytes, 0xff);
    on.place() = lk::gpu(on.stream(), scratch.subspan(4, bytes));
    const stored_indices out(stored.memory, call.rows(), {.capacity = call.width(), .has_scores = true});
    const any_source source = source_of(call, stored.memory);
    const graph captured(on.stream(), [&] { on.select(stored.chain, stored.input, out.outputs(), source); });
    const std::size_t kernels = call.pool ? 2 : 1;
    CHECK((captured.nodes() == kernels || captured.nodes() == kernels + 1));  // blocks that share a row need a memset
    captured.replay();
    captured.replay();
    CHECK(out.fault(expected) == "");
    CHECK(stored.memory.read(scratch.last(guard_bytes)) == std::vector<std::uint8_t>(guard_bytes, 0xff));
  }
}

}  // namespace llmkit_test
