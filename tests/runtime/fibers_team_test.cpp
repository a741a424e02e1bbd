// The collectives of a block, against plain loops.
#include <doctest/doctest.h>

#include <algorithm>
#include <cstdint>
#include <llmkit/engine/wide/tuning.hpp>
#include <llmkit/team/block.hpp>
#include <numeric>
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

}  // namespace llmkit_test
