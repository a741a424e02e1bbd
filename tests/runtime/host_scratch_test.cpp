// How much scratch and shared memory a launch takes, and the pool that bounds the first.
#include <doctest/doctest.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <llmkit/sampling.hpp>
#include <thread>
#include <vector>

#include "support/dice.hpp"
#include "support/pool_counters.hpp"

namespace llmkit_test {
namespace {

namespace lk = llmkit;

constexpr int vocabulary = 151'936;
constexpr std::size_t mib = 1 << 20;

/// Only its shape is read.
template <class T>
auto table(int rows, int width) {
  static T first;
  return lk::per_row(lk::rows(&first, rows, width));
}

struct host_thread {
  static std::uint32_t fetch_add_across_teams(std::uint32_t& counter, std::uint32_t amount) {
    std::this_thread::yield();
    return std::atomic_ref(counter).fetch_add(amount);
  }
};

}  // namespace

TEST_CASE("scratch has a ceiling at any batch and width of table") {
  const lk::history past{table<int>(1, lk::max_history)};
  const lk::mask_list masks = table<std::uint32_t>(1, vocabulary / 32);
  const lk::penalty_options window{.sustain = 256, .decay = 128};
  const auto whole = lk::bitmask(masks) | lk::presence_penalty(1, past) | lk::dry(1, past) | lk::typical(0.9f);
  const auto recent = lk::bitmask(masks) | lk::repetition_penalty(1.1f, past, window) |
                      lk::presence_penalty(1, past, window) | lk::dry(1, past, {.last_n = 512});
  const auto counted =
      lk::bitmask(masks) | lk::presence_penalty(1, {.generated = table<int>(1024, vocabulary)}, {.skip_prompt = true});

  std::size_t before = 0;
  for (const int rows : {1, 16, 17, 256, 1024, 65'536}) {
    CAPTURE(rows);
    CHECK(lk::scratch_bytes(whole, rows, vocabulary) <= 128 * mib);
    CHECK(lk::scratch_bytes(whole, rows, vocabulary) >= before);
    before = lk::scratch_bytes(whole, rows, vocabulary);
    CHECK(lk::scratch_bytes(recent, rows, vocabulary) <= 32 * mib);
  }
  CHECK(lk::scratch_bytes(counted | lk::top_k(20), 1024, vocabulary) <= 16 * mib);
}

TEST_CASE("windows on one table count up to its width") {
  const lk::history past{table<int>(1, 1000)};
  const auto last = [&](int count) { return lk::presence_penalty(1, past, {.sustain = count, .decay = 10}); };
  CHECK(lk::max_touches(last(90)) == 100);
  CHECK(lk::max_touches(last(90) | lk::dry(1, past, {.last_n = 50})) == 150);
  CHECK(lk::max_touches(last(600) | last(700) | lk::no_repeat_ngram(2, past)) == 1000);
}

TEST_CASE("rows that share a pool never share a byte, and all finish") {
  constexpr std::uint32_t row_bytes = 100'000;
  std::vector<std::byte> memory(lk::detail::least_pool_bytes(row_bytes));
  pool_counters counters(10);
  const auto pool = lk::detail::pool_in(memory.data(), memory.size(), row_bytes, counters.words.data());

  std::atomic<int> faults = 0;
  const auto run_rows = [&](int number) {
    dice random = dice_for(number);
    const auto mark = static_cast<std::byte>(number);
    for (int row = 0; row < 200; ++row) {
      const auto wanted = static_cast<std::uint32_t>(random.one_of({1, 3000, 60'000, 100'000, 900'000}));
      lk::detail::overlay_lease lease;
      const auto [first, size] = pool.take(host_thread{}, wanted, lease);
      faults += size != std::min(wanted, row_bytes) || first + size > memory.data() + memory.size();
      std::fill_n(first, size, mark);
      std::this_thread::yield();
      faults += std::count(first, first + size, mark) != size;
      pool.give_back(host_thread{}, lease);
    }
  };
  {
    std::vector<std::jthread> rows(4);
    for (int number = 0; std::jthread & each : rows) each = std::jthread(run_rows, number++);
  }
  CHECK(faults == 0);
  CHECK(counters.is_all_back());
}

TEST_CASE("blocks fill a multiprocessor's registers within its shared memory") {
  using lk::detail::overlay_size;
  const overlay_size penalty = lk::detail::overlay_size_for({.touches = 2048}, vocabulary);
  const auto threads_on = [](int kib, overlay_size wanted) {
    return threads_that_fit(128, wanted, {kib << 10, (kib - 1) << 10});
  };
  CHECK(threads_on(228, {}) == 128);
  CHECK(threads_on(228, penalty) == 256);
  CHECK(threads_on(164, {}) == 256);
  CHECK(threads_on(100, {}) == 256);
  CHECK(threads_on(100, penalty) == 512);
  CHECK(choose_shared_bytes(penalty, 512, {100 << 10, 99 << 10}) >= penalty.kept);
  CHECK(threads_on(64, {}) == 512);
}

}  // namespace llmkit_test
