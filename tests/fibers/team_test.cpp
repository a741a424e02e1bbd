// The collectives of a block, against plain loops.
#include <doctest/doctest.h>

#include <algorithm>
#include <cstdint>
#include <llmkit/engine/tuning.hpp>
#include <llmkit/team/block.hpp>
#include <numeric>
#include <vector>

#include "fibers/block.hpp"

namespace llmkit_test {

template <int Size, bool ReducesWords>
using fiber_team = llmkit::detail::block_team<Size, fiber_threads<ReducesWords>>;

using llmkit::detail::block_threads;

TEST_CASE_TEMPLATE("a block's collectives give every thread the right answer", Team, fiber_team<block_threads, true>,
                   fiber_team<block_threads, false>, fiber_team<64, true>, fiber_team<64, false>) {
  using values = std::vector<std::uint64_t>;
  for (int number = 0; number < 30; ++number) {
    dice random = dice_for(number);
    // Ties in the high word, and carries out of every piece of a sum.
    const auto ones = random.one_of<std::uint64_t>({0, 0xffff'ffff'0000'0000, 0x003f'ffff'ffff'fff0});
    values own(Team::size);
    for (auto& value : own) value = random.bits() >> random.one_of({0, 10, 40}) | ones;
    const int flagged = random.below(2 * Team::size);

    values sums(Team::size);
    values maxima(Team::size);
    values sums_before(Team::size);
    std::vector<bool> anys(Team::size);
    typename Team::storage shared{};
    run_block(Team::size, random, [&] {
      const Team team(shared);
      const int rank = team.rank();
      sums[rank] = team.sum(own[rank]);
      maxima[rank] = team.max(own[rank]);
      sums_before[rank] = team.exclusive_sum(own[rank]);
      anys[rank] = team.any(rank == flagged);
    });

    values expected_before(Team::size);
    std::exclusive_scan(own.begin(), own.end(), expected_before.begin(), std::uint64_t{0});
    CHECK(sums_before == expected_before);
    CHECK(sums == values(Team::size, expected_before.back() + own.back()));
    CHECK(maxima == values(Team::size, std::ranges::max(own)));
    CHECK(anys == std::vector<bool>(Team::size, flagged < Team::size));
  }
}

}  // namespace llmkit_test
