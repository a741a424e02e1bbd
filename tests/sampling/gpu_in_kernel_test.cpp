// The device functions give every thread the bits that the host's operations give.
#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>
#include <vector>

#include "gpu/fixtures.hpp"
#include "gpu/own_kernels.hpp"
#include "support/chooser.hpp"

namespace llmkit_test {
namespace {

constexpr int count = 7;
constexpr int teams = 2;  // fewer than rows, so that each uses its storage again
constexpr int fits_shared_memory = 3001;

test_case batch_of(int width) {
  dice random = dice_for(0);
  test_case call{.seed = random.bits(), .step = 5};
  for (const auto* shape : {"flat", "peaked", "dead", "with NaN", "constant", "clustered", "flat"})
    call.add_row(shape, width, random);
  return call;
}

/// Between them, the rows end wide and on a shortlist, with few touched ids and with many.
kernel_chain chain_for(int width, arena& memory) {
  dice random = dice_for(1);
  const history past{periodic_text(4000, 4000, 0, random, [&] { return random.below(width); }),
                     per_row<int>({4000, 100, 100, 700, 0, 4000, -1})};
  return lk::repetition_penalty(1.3f, past.store(memory)) | lk::temperature(0.8f) |
         lk::top_k(per_row<int>({0, 50, 50, 1000, 0, 40, 0}).store(memory)) |
         lk::top_p(per_row<float>({0.9f, 0.9f, 1, 0.5f, 0.3f, 1, 1}).store(memory));
}

class own_kernel {
 public:
  own_kernel(int width, int team_size) : call_(batch_of(width)), team_size_(team_size) {
    stored_.chain = dynamic_chain(work.chain);
    expected = run(stored_);
    work.noise = stored_.noise;
    work.logits = std::get<lk::row_span<float>>(stored_.input.scores).data_handle();
    work.rows = count;
    work.width = width;
    work.workspace_size = lk::workspace_bytes(work.chain, width);
    work.workspaces = stored_.memory.uninitialised<std::byte>(teams * work.workspace_size).data();
    work.drawn = drawn_.data();
  }

  [[nodiscard]] cudaStream_t stream() const { return on_.stream(); }
  arena& memory() { return stored_.memory; }

  /// For each thread of a team, what it got for the rows.
  [[nodiscard]] std::vector<draws> drawn_by_rank() const {
    std::vector<draws> by_rank(team_size_);
    for (int i = 0; const lk::drawn_token& each : stored_.memory.read(drawn_)) {
      draws& own = by_rank[i++ % team_size_];
      own.tokens.push_back(each.token);
      own.logprobs.push_back(each.logprob);
      own.status.push_back(each.status);
    }
    return by_rank;
  }

  void check_draws() const {
    for (draws& got : drawn_by_rank()) {
      if (!work.with_logprob) {
        CHECK(std::ranges::all_of(got.logprobs, [](float logprob) { return std::isnan(logprob); }));
        got.logprobs = expected.drawn.logprobs;
      }
      CHECK(difference(got, expected.drawn) == "");
    }
  }

 private:
  gpu_backend on_;
  test_case call_;
  int team_size_;
  stored_case stored_{on_, call_};
  std::span<lk::drawn_token> drawn_ =
      stored_.memory.filled(std::size_t{count} * team_size_, lk::drawn_token{.token = unwritten});

 public:
  kernel_work work{chain_for(static_cast<int>(call_.rows[0].size()), stored_.memory)};
  results expected;
};

int size_of(dim3 threads) { return static_cast<int>(threads.x * threads.y); }

}  // namespace

TEST_CASE("a block of any shape draws the host's tokens, from global and from shared memory") {
  for (const dim3 threads : {dim3(96), dim3(256), dim3(16, 8)}) {
    for (const int width : {fits_shared_memory, splittable_width}) {
      for (const bool with_logprob : {true, false}) {
        INFO(threads.x, " x ", threads.y, " threads, width ", width);
        own_kernel own(width, size_of(threads));
        own.work.copies_to_shared = width == fits_shared_memory;
        own.work.with_logprob = with_logprob;
        sample_in_blocks(own.stream(), teams, threads, own.work);
        own.check_draws();
      }
    }
  }
}

TEST_CASE("a block keeps the summaries of a very wide row in its workspace") {
  own_kernel own(262'300, max_own_threads);
  sample_in_blocks(own.stream(), teams, max_own_threads, own.work);
  own.check_draws();
}

TEST_CASE("the warps of one block each draw the host's tokens, with their storage in global memory") {
  for (const int width : {fits_shared_memory, splittable_width}) {
    own_kernel own(width, 32);
    own.work.warp_storage = own.memory().uninitialised<std::byte>(teams * team_storage_bytes()).data();
    sample_in_warps(own.stream(), 1, teams, own.work);
    own.check_draws();
  }
}

TEST_CASE("a block writes the host's scores, and returns the row's status") {
  for (const int width : {fits_shared_memory, splittable_width}) {
    own_kernel own(width, 96);
    const stored_matrix left(own.memory(), matrix(count, std::vector<float>(width, unwritten)));
    own.work.left = std::get<lk::row_span<float>>(left.view()).data_handle();
    own.work.copies_to_shared = width == fits_shared_memory;
    apply_in_blocks(own.stream(), teams, 96, own.work);
    CHECK(difference(left.read(), own.expected.scores) == "");
    for (const draws& got : own.drawn_by_rank()) CHECK(got.status == own.expected.drawn.status);
  }
}

TEST_CASE("without its workspace a row that touches ids is refused, and one that touches none is not") {
  own_kernel own(splittable_width, 96);
  own.work.workspace_size = 0;
  sample_in_blocks(own.stream(), teams, 96, own.work);
  const draws got = own.drawn_by_rank().back();
  CHECK(got.status.front() == (lk::row_status::dead | lk::row_status::refused));
  CHECK(got.tokens.front() == lk::dead_token);
  CHECK(got.status.back() == lk::row_status::ok);
  CHECK(got.tokens.back() == own.expected.drawn.tokens.back());
}

TEST_CASE("a block takes a row of max_width entries, and refuses a wider one") {
  own_kernel own(lk::max_width, max_own_threads);
  sample_in_blocks(own.stream(), teams, max_own_threads, own.work);
  own.check_draws();

  ++own.work.width;
  sample_in_blocks(own.stream(), teams, max_own_threads, own.work);
  CHECK(own.drawn_by_rank().back().status == std::vector(count, lk::row_status::dead | lk::row_status::refused));
}

TEST_CASE("a draw without its step, and skip_prompt without the prompt's length, are refused") {
  for (const bool lacks_step : {true, false}) {
    own_kernel own(fits_shared_memory, 96);
    if (lacks_step) {
      own.work.noise = {.seed = 42};
    } else {
      own.work.chain = lk::repetition_penalty(2, {own.memory().filled(1, 0)}, {.skip_prompt = true}) |
                       lk::temperature(1) | lk::top_k(5) | lk::top_p(1);
    }
    sample_in_blocks(own.stream(), teams, 96, own.work);
    const draws got = own.drawn_by_rank().back();
    CHECK(got.tokens == std::vector<std::int64_t>(count, lk::dead_token));
    for (const lk::row_status status : got.status) CHECK(lk::has(status, lk::row_status::refused));
  }
}

TEST_CASE("a block that is no whole number of warps is refused") {
  own_kernel own(fits_shared_memory, 48);
  sample_in_blocks(own.stream(), teams, 48, own.work);
  CHECK(own.drawn_by_rank().back().status == std::vector(count, lk::row_status::dead | lk::row_status::refused));
}

}  // namespace llmkit_test
