// Tests of the fibers themselves: they find the faults that they are there to find.
#include <doctest/doctest.h>

#include <array>
#include <cstddef>
#include <set>
#include <span>

#include "fibers/block.hpp"

namespace llmkit_test {
namespace {

using threads = fiber_primitives;

constexpr int size = 64;

/// What `reader` sees, over many schedules, of a flag that thread 0 sets before `between`.
std::set<bool> flags_seen_by(unsigned reader, void (*between)()) {
  std::set<bool> seen;
  dice order(0);
  for (int schedule = 0; schedule < 50; ++schedule) {
    bool flag = false;
    run_block(size, order, [&] {
      if (threads::index() == 0) flag = true;
      between();
      if (threads::index() == reader) seen.insert(flag);
    });
  }
  return seen;
}

void check_fails(const char* reason, void (*body)()) {
  dice order(0);
  CHECK_THROWS_WITH_AS(run_block(size, order, body), doctest::Contains(reason), sync_error);
}

}  // namespace

TEST_CASE("a race goes both ways, unless the right barrier stands in it") {
  CHECK(flags_seen_by(1, [] {}) == std::set{false, true});
  CHECK(flags_seen_by(1, threads::sync_warp) == std::set{true});
  CHECK(flags_seen_by(40, threads::sync_warp) == std::set{false, true});
  CHECK(flags_seen_by(40, threads::sync_block) == std::set{true});
}

TEST_CASE("a call that some threads never make is a deadlock") {
  check_fails("deadlock", [] { threads::index() < 32 ? threads::sync_block() : void(); });
  check_fails("deadlock", [] { threads::index() != 5 ? threads::sync_warp() : void(); });
  check_fails("deadlock", [] { threads::index() != 5 ? threads::sync_warp() : threads::sync_block(); });
}

TEST_CASE("threads that meet in different calls are a mismatch") {
  check_fails("mismatch", [] { threads::index() < 32 ? threads::sync_block() : void(threads::any_in_block(true)); });
  check_fails("mismatch", [] { threads::index() == 5 ? threads::shuffle_xor(0, 1) : threads::shuffle_up(0, 1); });
}

TEST_CASE("a block's memory can be read after the cluster's barrier, and until that block exits") {
  const auto seen_by_second = [](void (*before)(), void (*after)()) {
    std::set<int> seen;
    dice order(0);
    for (int schedule = 0; schedule < 50; ++schedule) {
      std::array<std::byte, 2> memory{};
      const auto scramble = [](std::span<std::byte> own) { own[0] = std::byte{9}; };
      run_cluster(2, size, memory, order, scramble, [&](std::byte* own) {
        if (threads::index() == 0) *own = std::byte{1};
        before();
        if (threads::block_in_cluster() == 1) seen.insert(*static_cast<const char*>(threads::in_block(own, 0)));
        after();
      });
    }
    return seen;
  };
  CHECK(seen_by_second(threads::sync_cluster, threads::sync_cluster) == std::set{1});
  CHECK(seen_by_second(threads::sync_block, threads::sync_cluster) == std::set{1, 9});
  CHECK(seen_by_second(threads::sync_cluster, [] {}) == std::set{1, 9});
}

TEST_CASE("one warp may go on after the others have returned") {
  dice order(0);
  std::array<unsigned, size> sums{};
  run_block(size, order, [&] {
    if (threads::index() < 32) sums.at(threads::index()) = threads::warp_sum(threads::index());
  });
  CHECK(sums[7] == 31 * 32 / 2);
  CHECK(sums[40] == 0);
}

}  // namespace llmkit_test
