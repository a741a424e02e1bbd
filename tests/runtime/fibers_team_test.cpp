// The collectives of a block and of a cluster, against plain loops.
#include <doctest/doctest.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <llmkit/engine/wide/tuning.hpp>
#include <llmkit/team/cluster.hpp>
#include <numeric>
#include <span>
#include <vector>

#include "fibers/block.hpp"

namespace llmkit_test {

template <bool ReducesWords>
using fiber_team = llmkit::detail::block_team<fiber_threads<ReducesWords>>;

TEST_CASE_TEMPLATE("a block's collectives give every thread the right answer", Team, fiber_team<true>,
                   fiber_team<false>) {
  using values = std::vector<std::uint64_t>;
  for (int number = 0; number < 60; ++number) {
    dice random = dice_for(number);
    const int size = llmkit::detail::max_block_threads >> number % 5;
    // Ties in the high word, and carries out of every piece of a sum.
    const auto ones = random.one_of<std::uint64_t>({0, 0xffff'ffff'0000'0000, 0x003f'ffff'ffff'fff0});
    values own(size);
    for (auto& value : own) value = random.bits() >> random.one_of({0, 10, 40}) | ones;
    const int flagged = random.below(size + size);

    values sums(size);
    values maxima(size);
    values sums_before(size);
    std::vector<bool> anys(size);
    typename Team::storage shared{};
    run_block(size, random, [&] {
      const Team team(shared);
      const int rank = team.thread_rank();
      sums[rank] = team.sum(own[rank]);
      maxima[rank] = team.max(own[rank]);
      sums_before[rank] = team.exclusive_sum(own[rank]);
      anys[rank] = team.any(rank == flagged);
    });

    values expected_before(size);
    std::exclusive_scan(own.begin(), own.end(), expected_before.begin(), std::uint64_t{0});
    CHECK(sums_before == expected_before);
    CHECK(sums == values(size, expected_before.back() + own.back()));
    CHECK(maxima == values(size, std::ranges::max(own)));
    CHECK(anys == std::vector<bool>(size, flagged < size));
  }
}

TEST_CASE("a cluster finds its maximum, and joins its blocks' lists") {
  constexpr int longest = 70;
  struct block_memory {
    llmkit::detail::block_storage of_team;
    int length;
    int own[longest];
    int joined[longest * llmkit::detail::max_cluster_blocks];
  };
  for (int blocks = 1; blocks <= llmkit::detail::max_cluster_blocks; ++blocks) {
    dice random = dice_for(blocks);
    std::vector<std::vector<int>> lists(blocks);
    std::vector<int> expected;
    for (std::vector<int>& list : lists) {
      list.resize(random.one_of({0, 1, 32, longest}));
      for (int& value : list) expected.push_back(value = random.below(1000));
    }
    std::vector<block_memory> memory(blocks);
    std::vector<std::vector<int>> joined(blocks);
    std::vector<std::uint64_t> maxima;
    const auto scramble = [](std::span<std::byte> own) { std::ranges::fill(own, std::byte{0x7f}); };
    run_cluster(blocks, 64, std::as_writable_bytes(std::span(memory)), random, scramble, [&](std::byte* bytes) {
      auto& own = *reinterpret_cast<block_memory*>(bytes);
      const fiber_team<true> block(own.of_team);
      const llmkit::detail::cluster_team cluster(block, blocks);
      if (block.thread_rank() == 0) {
        own.length = static_cast<int>(std::ranges::copy(lists[cluster.block_rank()], own.own).out - own.own);
      }
      cluster.sync();
      cluster.concatenate(own.own, cluster.across_blocks(own.length), {0, INT32_MAX}, own.joined);
      maxima.push_back(cluster.max((cluster.block_rank() + 1) % blocks * 64 + block.thread_rank()));
      if (block.thread_rank() == 0) joined[cluster.block_rank()].assign(own.joined, own.joined + expected.size());
    });
    CHECK(joined == std::vector(blocks, expected));
    CHECK(maxima == std::vector<std::uint64_t>(std::size_t{64} * blocks, 64 * blocks - 1));
  }
}

}  // namespace llmkit_test
