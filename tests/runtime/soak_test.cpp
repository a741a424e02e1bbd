// Random calls of every operation against the reference, from several threads and on a stream for each.
// LLMKIT_SOAK_ROWS and LLMKIT_SOAK_THREADS make it longer and wider.
#include <doctest/doctest.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <future>
#include <memory>
#include <vector>

#include "backend/guarded_backend.hpp"
#include "support/checks.hpp"
#include "support/memory_use.hpp"
#include "support/random_cases.hpp"
#include "support/random_drafts.hpp"
#include "support/random_routes.hpp"
#include "support/random_selections.hpp"

namespace llmkit_test {
namespace {

std::int64_t setting(const char* name, std::int64_t usual) {
  const char* given = std::getenv(name);
  if (given == nullptr) return usual;
  char* end = nullptr;
  const std::int64_t value = std::strtoll(given, &end, 10);
  REQUIRE_MESSAGE((*end == 0 && value > 0), doctest::String(name), " must be a whole number above 0");
  return value;
}

/// Enough rows for the launch shapes of large batches, and narrow ones so that the reference keeps up.
test_case random_large_batch(dice& random) {
  const int count = random.one_of({17, 70, 140, 300, 600});
  const int widest = 60'000 / count * random.one_of({1, 1, 8});
  const int width = 1 + random.below(widest);
  return random_batch_of(random.one_of({dtype::f32, dtype::f16, dtype::bf16}), random, width, count);
}

/// Returns the rows that it checked.
int check_random_call(backend& on, dice& random) {
  tally count;
  const int kind = random.below(100);
  if (kind < 4) {
    check_against_reference(on, with_every_stage(random_large_batch(random), random), &count);
  } else if (kind < 7) {
    count.rows = check_random_verification(on, random);
  } else if (kind < 65) {
    const auto make = random.one_of({random_case, random_case_with_every_stage, random_case_with_users_stages});
    check_against_reference(on, make(random, random_width(random)), &count);
  } else if (kind < 85) {
    const auto make = random.one_of({random_router, random_route_with_every_stage, random_narrow_route});
    check_against_reference(on, make(random), &count);
  } else {
    const auto make = random.one_of({random_selection, random_counted_selection});
    const select_case call = make(random, random_selection_width(random));
    check_selection(on, call, random);
    count.rows = call.rows();
  }
  return count.rows;
}

class soak {
 public:
  explicit soak(std::int64_t threads) {
    for (std::int64_t i = 0; i < threads; ++i) {
      lanes_.push_back(std::make_unique<guarded_backend>(fresh_backend(), /*lends_scratch=*/i % 2 == 1));
    }
  }

  /// Checks `rows` or a few more, and returns how many. The same `round` has the same calls.
  std::int64_t run(int round, std::int64_t rows) {
    const std::int64_t each = (rows + std::ssize(lanes_) - 1) / std::ssize(lanes_);
    std::vector<std::future<std::int64_t>> running;
    running.reserve(lanes_.size());
    for (int lane = 0; lane < std::ssize(lanes_); ++lane) {
      running.push_back(std::async(std::launch::async, [=, this] { return run_lane(round, lane, each); }));
    }
    std::int64_t checked = 0;
    for (auto& lane : running) checked += lane.get();
    return checked;
  }

 private:
  std::int64_t run_lane(int round, int lane, std::int64_t rows) {
    dice seeds = dice_for(lane * 1000 + round);
    std::int64_t checked = 0;
    for (int number = 0; checked < rows; ++number) {
      INFO("round ", round, ", thread ", lane, ", call ", number);
      dice random(seeds.bits());
      checked += check_random_call(*lanes_[lane], random);
      REQUIRE(lanes_[lane]->release_all() == "");
    }
    return checked;
  }

  std::vector<std::unique_ptr<guarded_backend>> lanes_;
};

}  // namespace

TEST_CASE("guard bytes show a write just outside a buffer") {
  guarded_backend on(fresh_backend(), false);
  const auto fault_after_writing = [&](std::ptrdiff_t offset) {
    const auto buffer = on.allocate(10);
    const std::byte zero{};
    on.copy(static_cast<std::byte*>(buffer.get()) + offset, &zero, 1);
    return on.release_all();
  };
  CHECK(fault_after_writing(10) == "byte 1 after a buffer of 10 changed");
  CHECK(fault_after_writing(-1) == "byte 1 before a buffer of 10 changed");
  CHECK(fault_after_writing(9) == "");
}

TEST_CASE("memory that a step keeps shows as a leak") {
  std::vector<std::shared_ptr<void>> kept;
  CHECK(leak_of(under_test(), [&] { kept.push_back(under_test().allocate(4 << 20)); }) != "");
  CHECK(leak_of(under_test(), [&] { const auto freed = under_test().allocate(4 << 20); }) == "");
}

TEST_CASE("random calls from several threads match the reference, stay within their buffers and keep no memory") {
  constexpr int rounds = 5;
  const std::int64_t rows_each_round = (setting("LLMKIT_SOAK_ROWS", 5000) + rounds - 1) / rounds;
  soak calls(std::max<std::int64_t>(setting("LLMKIT_SOAK_THREADS", 4), 2));
  std::int64_t checked = 0;
  for (int round = 0; round < rounds; ++round) {
    checked += calls.run(round, rows_each_round);
    MESSAGE(checked, " rows; the heap holds ", host_bytes_in_use() >> 10, " KiB");
  }

  // Scratch has grown to fit these calls, so whatever their repeat adds is a leak.
  CHECK(leak_of(under_test(), [&] { calls.run(0, rows_each_round); }) == "");
}

}  // namespace llmkit_test
