// Launches the kernels that group slots by expert and move their rows.
#pragma once

#include <cstddef>
#include <cstdint>
#include <llmkit/kernels/grouping.hpp>
#include <llmkit/kernels/packet_moves.hpp>
#include <llmkit/runtime/run_job.hpp>
#include <type_traits>

namespace llmkit::detail {

template <class On, class Id>
void run_grouping(On& on, const slot_experts<Id>& expert_of, const grouping_layout& layout, const placing& into) {
  const auto scratch = carve<grouping_scratch>(on, layout);
  const grouping_job<Id> job{expert_of, layout, scratch.counts, scratch.tables};
  const auto run = [&]<bool InShared>(std::bool_constant<InShared> /*tables*/) {
    const auto grid = [&](std::size_t words) {
      return block_grid{layout.blocks, layout.warps, InShared ? words * sizeof(std::uint32_t) : 0};
    };
    if (layout.counts_first)
      run_work(on, grid(static_cast<std::size_t>(layout.experts)), count_work<Id, InShared>{job});
    run_work(on, grid(layout.table_words()), place_work<Id, InShared>{job, into});
  };
  layout.tables_fit_block() ? run(std::true_type{}) : run(std::false_type{});
}

/// Runs `move_for(count)`, which moves packets of `count` elements: whole vectors of `Element` if the rows allow it.
template <class Element, class On, class ByToken, class ByExpert, class MoveFor>
void run_packets(On& on, const matrix<ByToken>& by_token, const matrix<ByExpert>& by_expert, MoveFor move_for) {
  const int tokens = by_token.count;
  if (tokens == 0) return;
  const auto run = [&]<int Count>(std::integral_constant<int, Count> count) {
    using work = packet_work<decltype(move_for(count))>;
    const int packets = by_token.width / Count;
    const int warps = smaller(warps_on<On>(work::max_threads), (packets + 31) / 32);
    const int blocks_per_token = has_warps<On> ? smaller((packets - 1) / (32 * warps) + 1, INT32_MAX / tokens) : 1;
    run_work(on, {tokens * blocks_per_token, warps}, work{move_for(count), packets, blocks_per_token});
  };
  constexpr int most = vector_bytes / sizeof(Element);
  const bool has_vectors = splits_into_packets<most>(by_token) && splits_into_packets<most>(by_expert);
  has_vectors ? run(std::integral_constant<int, most>{}) : run(std::integral_constant<int, 1>{});
}

}  // namespace llmkit::detail
