// Whose memory the GPU works in: the caller's scratch, the host's arrays, and that of another stream.
#include <doctest/doctest.h>

#include <cstddef>
#include <cstdint>
#include <future>
#include <span>
#include <vector>

#include "gpu/fixtures.hpp"
#include "support/chooser.hpp"
#include "support/refusal.hpp"
#include "support/text.hpp"

namespace llmkit_test {
namespace {

bool gpu_reaches_pageable_memory() {
  int device = 0;
  int reaches = 0;
  expect_success(cudaGetDevice(&device));
  expect_success(cudaDeviceGetAttribute(&reaches, cudaDevAttrPageableMemoryAccess, device));
  return reaches != 0;
}

}  // namespace

TEST_CASE("the caller's scratch may hold anything, and nothing past it is written") {
  constexpr std::size_t guard_bytes = 4096;
  dice random = dice_for(0);
  std::vector<test_case> calls;
  for (const int width : {1000, splittable_width, 270'000}) {
    calls.push_back(flat_batch(3, width));
    const history past{periodic_text(60'000, 50'000, 0, random, [&] { return random.below(width); })};
    calls.push_back(calls.back());
    calls.back().chain = {bitmask(std::vector<std::uint32_t>(width / 32, 0x7777'7777)),
                          frequency_penalty(0.1f, past, {9, 50'000}), dry(1, past), top_n_sigma(3)};
  }
  for (const test_case& call : calls) {
    const results expected = run(under_test(), call);
    for (const bool all_ones : {false, true}) {
      gpu_backend on;
      stored_case stored(on, call);
      const std::size_t bytes =
          lk::scratch_bytes(std::get<dynamic_chain>(stored.chain), call.count(), std::ssize(call.rows[0]));
      std::vector<std::uint8_t> garbage(bytes + guard_bytes);
      for (auto& byte : garbage) byte = all_ones ? 0xff : static_cast<std::uint8_t>(random.bits());
      const auto scratch = stored.memory.copy_of(garbage);
      on.place() = lk::gpu(on.stream(), scratch.first(bytes));

      INFO(call);
      CHECK(difference(run(stored), expected) == "");
      CHECK(stored.memory.read(scratch.last(guard_bytes)) == std::vector(garbage.end() - guard_bytes, garbage.end()));
    }
  }
}

TEST_CASE("a call may be the first that its thread makes to CUDA") {
  gpu_backend on;
  const test_case call = flat_batch(2, splittable_width);
  stored_case stored(on, call);
  const draws expected = stored.sample();
  const stored_draws out(stored.memory, call.count());
  std::async(std::launch::async, [&] { on.sample(stored.chain, stored.input, stored.noise, out.all()); }).get();
  CHECK(difference(out.read(), expected) == "");
}

TEST_CASE("scratch that is too short, null or misaligned is refused") {
  gpu_backend on;
  const test_case call = flat_batch(3, splittable_width);
  stored_case stored(on, call);
  const std::size_t bytes =
      lk::detail::device_scratch::overhead +
      lk::detail::measure<lk::detail::wide_scratch>(true, lk::detail::demand{}, call.count(), splittable_width);
  const auto scratch = stored.memory.uninitialised<std::byte>(bytes);
  CHECK_REFUSED("scratch is not aligned", lk::gpu(on.stream(), scratch.subspan(1)));
  CHECK_REFUSED("scratch is null", lk::gpu(on.stream(), std::span(static_cast<std::byte*>(nullptr), bytes)));

  on.place() = lk::gpu(on.stream(), scratch.first(bytes - 1));
  force_splits(on, 2);
  const stored_draws out(stored.memory, call.count());
  const draws before = out.read();
  const std::string reason = text("scratch has ", bytes - 1, " bytes; this call needs ", bytes);
  CHECK_REFUSED(reason.c_str(), on.sample(stored.chain, stored.input, stored.noise, out.all()));
  CHECK_REFUSED("this call needs", on.place().reserve(lk::chain(), call.count(), splittable_width));
  CHECK(difference(out.read(), before) == "");
}

TEST_CASE("host memory is refused, unless the GPU can reach it") {
  gpu_backend on;
  test_case call = flat_batch(1, 1000);
  stored_case stored(on, call);
  const draws expected = stored.sample();
  const any_input on_host{lk::rows(call.rows[0], 1, 1000)};
  if (gpu_reaches_pageable_memory()) {
    stored.input = on_host;
    CHECK(difference(stored.sample(), expected) == "");
    return;
  }
  const stored_draws out(stored.memory, 1);
  std::vector<int> ints(1000, 1);
  const lk::dynamic_chain host_chain = lk::top_k(lk::per_row(ints));
  CHECK_REFUSED("logits points to host memory", on.sample(stored.chain, on_host, stored.noise, out.all()));
  CHECK_REFUSED("top_k: k points to host memory", on.sample(host_chain, stored.input, stored.noise, out.all()));
  CHECK_REFUSED("ban: ids points to host memory", lk::validate(on.place(), lk::ban(ints), 1));
  CHECK_REFUSED("dry: history points to host memory", lk::validate(on.place(), lk::dry(1, {ints}), 1));
  CHECK_REFUSED("rng: step points to host memory",
                on.sample(stored.chain, stored.input, {.step = lk::on_device(ints)}, out.all()));
  CHECK_REFUSED("tokens points to host memory", on.sample(stored.chain, stored.input, stored.noise, {.tokens = ints}));
  CHECK_REFUSED("output points to host memory", on.apply(stored.chain, stored.input, on_host.scores));
  CHECK_REFUSED("scratch points to host memory", lk::gpu(on.stream(), ints));
  CHECK(out.read().tokens[0] == unwritten);
}

TEST_CASE("two streams run at once without disturbing each other") {
  constexpr int count = 2;  // few enough blocks for both kernels to fit the GPU
  constexpr int steps = 500;
  struct lane {
    explicit lane(int number) : call(flat_batch(count, 128'256, number)) {}

    void enqueue(int step) {
      on.sample(stored.chain, stored.input, {.seed = stored.noise.seed, .step = step},
                {.tokens = tokens.subspan(std::size_t{count} * step)});
    }

    gpu_backend on;
    test_case call;
    stored_case stored{on, call};
    std::span<int> tokens = stored.memory.filled<int>(std::size_t{count} * steps, unwritten);
  };
  lane lanes[] = {lane(0), lane(1)};

  std::vector<std::vector<int>> alone;
  for (lane& each : lanes) {
    for (int step = 0; step < steps; ++step) each.enqueue(step);
    alone.push_back(each.stored.memory.read(each.tokens));
    each.stored.memory.write(each.tokens, std::vector<int>(each.tokens.size(), unwritten));
  }
  for (int step = 0; step < steps; ++step) {
    for (lane& each : lanes) each.enqueue(step);
  }
  CHECK(lanes[0].stored.memory.read(lanes[0].tokens) == alone[0]);
  CHECK(lanes[1].stored.memory.read(lanes[1].tokens) == alone[1]);
}

}  // namespace llmkit_test
