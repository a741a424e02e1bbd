// Neither the size of a block nor the number that share a row changes a bit.
#include <doctest/doctest.h>

#include <algorithm>

#include "gpu/fixtures.hpp"
#include "support/chooser.hpp"
#include "support/engine_tour.hpp"
#include "support/random_cases.hpp"

namespace llmkit_test {
namespace {

void check_at_every_split(gpu_backend& on, const test_case& call) {
  INFO(call);
  stored_case stored(on, call);
  force_splits(on, 0);
  const results as_chosen = run(stored);
  for (int splits = 1; splits <= lk::detail::max_splits; ++splits) {
    for (const int threads :
         {64, 128, 256, 512}) {  // 64 get no shared memory for an overlay, as larger blocks on smaller GPUs
      INFO(splits, " blocks of ", threads);
      force_splits(on, splits, threads);
      CHECK(difference(run(stored), as_chosen) == "");
      if (splits == 1 || splits > lk::detail::max_cluster_blocks) continue;
      force_cluster(on, splits, threads);
      CHECK_MESSAGE(difference(run(stored), as_chosen) == "", "as a cluster");
    }
  }
}

}  // namespace

TEST_CASE("the engine tour gives the same bits at every launch shape") {
  gpu_backend on;
  for (const test_case& call : engine_tour()) check_at_every_split(on, call);
}

TEST_CASE("random chains give the same bits at every launch shape") {
  gpu_backend on;
  for (int number = 0; number < 60; ++number) {
    dice random = dice_for(number);
    const auto make = number % 3 == 0 ? random_case : random_case_with_every_stage;
    check_at_every_split(on, make(random, random.one_of({16'384, 17'001, 50'257, 128'256})));
  }
}

TEST_CASE("a GPU with less shared memory gives the same bits") {
  for (int number = 0; number < 12; ++number) {
    dice random = dice_for(number);
    const history past{periodic_text(3000, 2500, 0, random, [&] { return random.below(5000); })};
    test_case call = flat_batch(300, 4000 << number % 3, number);
    if (number % 2 == 0) call.chain = {presence_penalty(1, past), number % 4 == 0 ? top_k(20) : top_p(0.9f)};
    INFO(call);
    gpu_backend on;
    stored_case stored(on, call);
    const draws expected = stored.sample();
    for (const int kib : {164, 100, 64}) {
      lk::detail::executor<lk::gpu>::limit_shared_memory(on.place(), kib << 10);
      CHECK(difference(stored.sample(), expected) == "");
    }
  }
}

TEST_CASE("rows that wait for a pool of overlays give the bits of rows that do not") {
  constexpr int count = 700;
  constexpr int width = 40'000;
  dice random = dice_for(0);
  std::vector<int> lengths(count);
  for (int& length : lengths) length = random.one_of({10, 20'000, 100'000});
  const history past{periodic_text(100'000, 90'000, 0, random, [&] { return random.below(width); }), per_row(lengths)};
  test_case call = flat_batch(1, width);
  call.rows.resize(count, call.rows[0]);
  call.chain = {frequency_penalty(-0.5f, past), top_p(0.9f)};

  gpu_backend on;
  stored_case stored(on, call);
  const draws pooled = stored.sample();
  CHECK(difference(stored.sample(), pooled) == "");
  const std::size_t bytes = lk::scratch_bytes(std::get<dynamic_chain>(stored.chain), count, width);
  on.place() = lk::gpu(on.stream(), stored.memory.filled<std::uint8_t>(bytes, 0x5a));
  CHECK(difference(stored.sample(), pooled) == "");
  CHECK(std::ranges::count(pooled.status, lk::row_status::ok) == count);

  call.rows.resize(40);
  CHECK(stored_case(on, call).sample().tokens == std::vector(pooled.tokens.begin(), pooled.tokens.begin() + 40));
}

// A missing fence between the blocks of a row shows seldom, and only if the scratch held something else before.
TEST_CASE("launches that follow each other without a pause do not mix their summaries") {
  constexpr int count = 16;
  constexpr int launches = 2000;
  gpu_backend on;
  const test_case calls[] = {flat_batch(count, 50'257, 0), flat_batch(count, 50'257, 1)};
  stored_case stored[] = {{on, calls[0]}, {on, calls[1]}};
  force_splits(on, 1);
  const std::vector<std::int64_t> whole[] = {stored[0].sample_tokens_only().tokens,
                                             stored[1].sample_tokens_only().tokens};

  const auto tokens = stored[0].memory.filled<std::int64_t>(std::size_t{count} * launches, unwritten);
  std::vector<std::int64_t> expected;
  for (int launch = 0; launch < launches; ++launch) {
    const stored_case& call = stored[launch % 2];
    (launch % 3 == 0 ? force_cluster : force_splits)(on, 2 + launch % (lk::detail::max_splits - 1), 0);
    on.sample(call.chain, call.input, call.noise, {.tokens = tokens.subspan(expected.size())});
    expected.insert(expected.end(), whole[launch % 2].begin(), whole[launch % 2].end());
  }
  CHECK(stored[0].memory.read(tokens) == expected);
}

}  // namespace llmkit_test
