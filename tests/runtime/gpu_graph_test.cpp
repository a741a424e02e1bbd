// Operations in captured CUDA graphs.
#include <doctest/doctest.h>

#include <cstdint>
#include <future>
#include <span>
#include <vector>

#include "gpu/fixtures.hpp"
#include "gpu/slow_copy.hpp"
#include "support/chooser.hpp"
#include "support/refusal.hpp"

namespace llmkit_test {
namespace {

class graph_fixture {
 protected:
  static constexpr int count = 6;

  graph_fixture() { stored.noise.same_on_replay = true; }

  void reserve(int rows, int width) { on.place().reserve(std::get<lk::dynamic_chain>(stored.chain), rows, width); }

  graph capture_sample() {
    return {on.stream(), [&] { on.sample(stored.chain, stored.input, stored.noise, out.all()); }};
  }

  /// What a plain call gives for `call` as it now stands.
  [[nodiscard]] draws expected() const { return stored_case(under_test(), call).sample(); }

  gpu_backend on;
  test_case call = flat_batch(count, splittable_width);
  stored_case stored{on, call};
  stored_draws out{stored.memory, count};
};

}  // namespace

// Our kernel may start before the previous one has ended.
TEST_CASE_FIXTURE(graph_fixture, "a call sees all that the kernel before it writes, in a stream and in a graph") {
  reserve(count, splittable_width);
  const auto logits_of = [](const stored_case& of) { return std::get<lk::row_span<float>>(of.input.scores); };
  const auto write_then_sample = [&](const stored_case& source) {
    enqueue_slow_copy(on.stream(), logits_of(stored).data_handle(), logits_of(source).data_handle(),
                      logits_of(stored).size());
    on.sample(stored.chain, stored.input, stored.noise, out.all());
  };
  for (const int number : {1, 2, 3}) {
    test_case next = flat_batch(count, splittable_width, number);
    next.seed = call.seed;
    stored_case source(on, next);
    if (number == 3) {
      graph(on.stream(), [&] { write_then_sample(source); }).replay();
    } else {
      write_then_sample(source);
    }
    const draws drawn = out.read();
    CHECK(difference(drawn, source.sample()) == "");
  }
}

TEST_CASE_FIXTURE(graph_fixture, "a graph is one kernel, and draws afresh as its device counter moves") {
  const auto counter = stored.memory.filled<std::uint64_t>(1, 0);
  stored.noise.step = lk::on_device(counter);
  reserve(count, splittable_width);
  const graph captured = capture_sample();
  CHECK(captured.nodes() == 1);

  std::vector<std::int64_t> previous;
  for (const std::uint64_t step : {0ULL, 1ULL, 2ULL, 1ULL << 32}) {
    stored.memory.write(counter, {step});
    captured.replay();
    call.step = step;
    CHECK(difference(out.read(), expected()) == "");
    CHECK(out.read().tokens != previous);
    previous = out.read().tokens;
  }
}

// A new thread has yet to ask CUDA about the kernel and its clusters.
TEST_CASE_FIXTURE(graph_fixture, "a thread's first call may be captured") {
  reserve(count, splittable_width);
  std::async(std::launch::async, [&] { return capture_sample(); }).get().replay();
  CHECK(difference(out.read(), expected()) == "");
}

TEST_CASE_FIXTURE(graph_fixture, "frozen noise is refused, and the capture goes on") {
  reserve(count, splittable_width);
  const graph captured(on.stream(), [&] {
    CHECK_REFUSED("every replay would have the same noise", on.sample(stored.chain, stored.input, {1, 0}, out.all()));
    on.sample(stored.chain, stored.input, stored.noise, out.all());
  });
  captured.replay();
  CHECK(difference(out.read(), expected()) == "");
}

TEST_CASE_FIXTURE(graph_fixture, "others may write to lent scratch between calls, and between replays") {
  const auto scratch =
      stored.memory.uninitialised<std::uint8_t>(lk::scratch_bytes(lk::top_p(1), count, splittable_width));
  on.place() = lk::gpu(on.stream(), scratch);
  force_splits(on, 2);
  const graph captured = capture_sample();
  for (const int filler : {0x01, 0xff, 0x40}) {
    const stored_draws fresh(stored.memory, count);
    expect_success(cudaMemsetAsync(scratch.data(), filler, scratch.size(), on.stream()));
    on.sample(stored.chain, stored.input, stored.noise, fresh.all());
    CHECK(difference(fresh.read(), expected()) == "");

    expect_success(cudaMemsetAsync(scratch.data(), filler, scratch.size(), on.stream()));
    expect_success(cudaMemsetAsync(out.all().tokens.words(), 0, count * sizeof(int), on.stream()));
    captured.replay();
    CHECK(difference(out.read(), expected()) == "");
  }
}

TEST_CASE("a foreign kernel that starts early, and reads before it waits, sees what an operation wrote") {
  constexpr int tokens = 16;
  constexpr int k = 8;
  gpu_backend on;
  arena memory(on);
  dice random = dice_for(0);
  const auto listed = memory.filled(tokens * k, unwritten);
  const auto seen = memory.filled(tokens * k, unwritten);
  const auto table = lk::rows(listed, tokens, k);
  const auto router = lk::routers::deepseek_v3(memory.filled<float>(256, 0));
  for (int step = 0; step < 20; ++step) {
    test_case call;
    for (int token = 0; token < tokens; ++token) call.add_row("flat", 256, random);
    const stored_matrix logits(memory, call.rows);
    graph(on.stream(), [&] {
      if (step % 2 == 0) on.route(router, {logits.view()}, {.ids = table});
      if (step % 2 == 1) on.select(dynamic_chain(lk::top_k(k)), {logits.view()}, {.ids = table});
      enqueue_early_copy(on.stream(), seen.data(), listed.data(), tokens * k);
    }).replay();
    CHECK(memory.read(seen) == memory.read(listed));
  }
}

TEST_CASE_FIXTURE(graph_fixture, "one graph serves every batch up to its size") {
  const auto live = stored.memory.filled(1, count);
  stored.input.first_rows = live.data();
  reserve(count, splittable_width);
  const graph captured = capture_sample();
  for (const int rows : {2, count, 0, 5, count + 1}) {
    stored.memory.write(live, {rows});
    captured.replay();
    call.first_rows = rows;
    CHECK(difference(out.read(), expected()) == "");
  }
}

TEST_CASE_FIXTURE(graph_fixture, "a row's chain can be replaced between replays of one graph") {
  constexpr int length = 5000;
  dice random = dice_for(1);
  const history source{periodic_text(length, 4000, 0, random, [&] { return random.below(splittable_width); })};
  const lk::history past = source.store(stored.memory);
  const std::vector<dynamic_chain> kinds{
      {},
      lk::temperature(0),
      lk::presence_penalty(5, past) | lk::top_k(40),
      lk::dry(9, past) | lk::typical(0.5f),
      lk::bitmask(stored.memory.filled(splittable_width / 32, 0x0101'0101)) | lk::top_p(0.9f)};
  std::vector<draws> alone;
  for (const dynamic_chain& kind : kinds) {
    stored.chain = kind;
    alone.push_back(stored.sample());
  }

  const auto chains = stored.memory.filled(count, dynamic_chain());
  const mixed_chain chain = join({}, {}, {lk::per_row(chains), length});
  stored.chain = chain;
  on.place().reserve(chain, count, splittable_width);
  const graph captured = capture_sample();
  CHECK(captured.nodes() == 1);

  std::vector<int> kind_of(count);
  for (int replay = 0; replay < 30; ++replay) {
    const int changed = random.below(count);
    kind_of[changed] = random.below(std::ssize(kinds));
    lk::validate(on.place(), kinds[kind_of[changed]], count);
    stored.memory.write(chains.subspan(changed, 1), {kinds[kind_of[changed]]});
    captured.replay();
    const draws got = out.read();
    for (int row = 0; row < count; ++row) {
      CHECK(got.tokens[row] == alone[kind_of[row]].tokens[row]);
      CHECK(got.logprobs[row] == alone[kind_of[row]].logprobs[row]);
    }
  }
}

TEST_CASE_FIXTURE(graph_fixture, "score_tokens can be captured") {
  reserve(count, splittable_width);
  const std::vector<std::int64_t> tokens = expected().tokens;
  const std::span<const std::int64_t> given = stored.memory.copy_of(tokens);
  const auto ranks = stored.memory.filled<std::int64_t>(count, unwritten);
  const graph captured(on.stream(), [&] { on.score_tokens(stored.chain, stored.input, given, {.ranks = ranks}); });
  CHECK(captured.nodes() == 1);
  captured.replay();
  CHECK(stored.memory.read(ranks) == stored.score(tokens, 0).ranks);
}

TEST_CASE_FIXTURE(graph_fixture, "apply can be captured, after a reserve for a larger batch") {
  reserve(1000, 2 * splittable_width);
  const stored_matrix left(stored.memory, call.rows);
  const graph captured(on.stream(), [&] { on.apply(stored.chain, stored.input, left.view()); });
  CHECK(captured.nodes() == 1);
  captured.replay();
  CHECK(difference(left.read(), stored.apply()) == "");
}

TEST_CASE_FIXTURE(graph_fixture, "a graph's scratch outlives the growth of its gpu") {
  reserve(count, splittable_width);
  const graph captured = capture_sample();
  reserve(256, 1'000'000);
  // Had the old scratch been freed, these would be likely to take its place.
  const std::size_t old_bytes = lk::scratch_bytes(lk::chain(), count, splittable_width);
  for (int i = 0; i < 16; ++i) stored.memory.filled<std::uint8_t>(old_bytes, 0x55);

  captured.replay();
  CHECK(difference(out.read(), expected()) == "");
  CHECK(difference(stored.sample(), expected()) == "");
}

TEST_CASE_FIXTURE(graph_fixture, "a capture that needs scratch is refused without a reserve") {
  force_splits(on, 2);
  CHECK_REFUSED("call reserve first", capture_sample());
  CHECK(difference(stored.sample(), expected()) == "");
}

}  // namespace llmkit_test
