// A head in graphs, on lent scratch and in other launch shapes. The sanitizers run these too.
#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "gpu/fixtures.hpp"
#include "head/harness/head_cases.hpp"
#include "support/refusal.hpp"

namespace llmkit_test {

TEST_CASE("one graph serves rows that a head settles, refines and computes in full") {
  gpu_backend on;
  dice random = dice_for(0);
  const head_case source = plain_head(random, splittable_width, 40, 4, 5);
  stored_head stored(on, source);
  matrix states = source.hidden;
  states[1].assign(40, 0);
  states[2][7] = NAN;
  const auto hidden = stored.memory.filled(4 * 40, 1.0f);
  stored.head->hidden = lk::rows(hidden, 4, 40);

  const auto step = stored.memory.filled(1, 0);
  const lk::rng noise{.seed = 3, .step = lk::on_device(step)};
  const lk::dynamic_chain chain = lk::temperature(0.7f) | lk::top_p(0.9f);
  const stored_draws out(stored.memory, 4);
  const auto draw = [&] { stored.head->sample(chain, {}, noise, out.tokens_only()); };
  CHECK_REFUSED("call reserve first", graph(on.stream(), draw));
  CHECK_REFUSED("being captured", graph(on.stream(), [&] { make_head(on, {stored.weights.view()}); }));
  stored.head->reserve(chain, 4);
  const graph captured(on.stream(), [&] {
    stored.head->refresh();
    draw();
  });

  for (std::size_t row = 0; row < 4; ++row) stored.memory.write(hidden.subspan(row * 40, 40), states[row]);
  for (int turn = 0; turn < 3; ++turn) {
    stored.overwrite(plain_head(random, splittable_width, 40, 1, 5).weights);
    stored.memory.write(step, {turn});
    captured.replay();
    const std::vector<int> rescored = stored.memory.read(stored.rescored);
    CHECK(rescored[0] < splittable_width);
    CHECK(rescored[2] == splittable_width);
    const test_case call{
        .rows = stored.batch(random).rows, .chain = {temperature(0.7f), top_p(0.9f)}, .seed = 3, .step = turn};
    CHECK(out.read().tokens == stored_case(on, call).sample().tokens);
  }
}

TEST_CASE("a head draws the same in every launch shape, on lent scratch of just its size") {
  for (int number = 0; number < 4; ++number) {
    gpu_backend on;
    dice random = dice_for(number);
    const head_case source = random_head(random, splittable_width + number, 16, 2);
    stored_head stored(on, source);
    const test_case batch = stored.batch(random);
    for (int chain = 0; chain < 4; ++chain) {
      const test_case call = with_serving_stages(batch, random);
      const stored_case sized(on, call);
      const std::size_t bytes = stored.head->scratch_bytes(std::get<lk::dynamic_chain>(sized.chain), 2);
      on.place() = lk::gpu(on.stream(), stored.memory.uninitialised<std::byte>(bytes));
      number % 2 == 0 ? force_splits(on, 1 + number) : force_cluster(on, 2 * number);
      stored.check(call);
    }
  }
}

TEST_CASE("a head takes hidden states that do not fit shared memory in slices, and many rows in turns") {
  gpu_backend on;
  lk::detail::executor<lk::gpu>::limit_shared_memory(on.place(), 65 << 10);
  dice random = dice_for(0);
  const head_case source = plain_head(random, 500, 2056, 37);
  const stored_head stored(on, source);
  CHECK(std::ranges::max(stored.check({.rows = stored.batch(random).rows, .chain = {top_k(3)}})) < 500);
}

}  // namespace llmkit_test
