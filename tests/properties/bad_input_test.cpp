// Mistakes that the host can see: the error names the argument and its value, and nothing is written.
#include <doctest/doctest.h>

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "support/checks.hpp"
#include "support/refusal.hpp"

namespace llmkit_test {
namespace {

/// A valid call of each operation, for a test to spoil.
class valid_call {
 protected:
  static constexpr int count = 3;
  static constexpr int width = 10;

  valid_call() = default;
  ~valid_call() {
    CHECK(difference(drawn_.read(), blank_draws_) == "");
    CHECK(memory.read(floats) == std::vector<float>(floats.size(), unwritten));
  }

  void sample() const { under_test().sample(chain, input, noise, out); }
  void apply(const lk::row_span<float>& into) const { under_test().apply(chain, input, into); }

  /// Both operations refuse the call as it stands.
  void check_both_refuse(const char* reason) const {
    CHECK_REFUSED(reason, sample());
    CHECK_REFUSED(reason, apply(lk::rows(floats, count, width)));
  }

  void check_chain_refused(const char* reason, const lk::dynamic_chain& spoilt) {
    chain = spoilt;
    check_both_refuse(reason);
  }

  arena memory{under_test()};
  std::span<float> floats = memory.filled<float>(100, unwritten);
  std::span<float> logits = memory.filled<float>(100, 1);
  std::span<int> ints = memory.filled(count, 1);

 private:
  stored_draws drawn_{memory, count};
  draws blank_draws_ = drawn_.read();

 protected:
  any_chain chain = lk::dynamic_chain(lk::top_k(2));
  any_input input{lk::rows(logits, count, width)};
  lk::rng noise;
  lk::sample_outputs out = drawn_.all();
};

template <class T>
constexpr T* null = nullptr;

}  // namespace

TEST_CASE_FIXTURE(valid_call, "numbers that a stage cannot use are refused") {
  check_chain_refused("temperature is -0.5", lk::temperature(-0.5f));
  check_chain_refused("temperature is nan", lk::top_k(5) | lk::temperature(NAN));
  check_chain_refused("top_p: p is -0.25", lk::top_p(-0.25f));
  check_chain_refused("top_p: p is nan", lk::top_p(NAN));
  check_chain_refused("min_p: p is nan", lk::min_p(NAN));
}

TEST_CASE_FIXTURE(valid_call, "a stage's arrays must exist and cover the rows") {
  check_chain_refused("temperature is null", lk::temperature(lk::per_row(null<float>)));
  check_chain_refused("top_k: k is null", lk::top_k(lk::on_device(null<int>)));
  check_chain_refused("top_k: k has size 2", lk::top_k(lk::per_row(ints.first(2))));
  check_chain_refused("top_p: min_keep has size 1", lk::top_p(0.5f, {.min_keep = lk::per_row(ints.first(1))}));
  check_chain_refused("min_p: min_keep has size 1", lk::min_p(0.5f, {.min_keep = lk::per_row(ints.first(1))}));
  check_chain_refused("min_p: p is null", lk::min_p(lk::per_row(null<float>, ints)));
  check_chain_refused("min_p: p's slot array is null", lk::min_p(lk::per_row(logits, null<int>)));
  check_chain_refused("min_p: p's slot array has size 2", lk::min_p(lk::per_row(logits, ints.first(2))));
}

TEST_CASE_FIXTURE(valid_call, "a user's stage checks its own arguments") {
  chain_builder builder;
  builder.append_own(user::fold{lk::per_row(logits.first(2))});
  chain = builder.chain();
  check_both_refuse("fold: centre has size 2");
}

TEST_CASE_FIXTURE(valid_call, "a chain that is too long is refused") {
  lk::dynamic_chain longest;
  while (longest.size() < lk::max_stages) longest |= lk::top_k(5);
  CHECK_REFUSED("dynamic_chain would have 33 stages", longest |= lk::top_k(5));
  CHECK(longest.size() == lk::max_stages);

  chain_builder builder;
  builder.append(longest);
  builder.append_own(user::fold{});
  chain = builder.chain();
  check_both_refuse("stages; it must have at most 32");
}

TEST_CASE_FIXTURE(valid_call, "rows must fit their data") {
  CHECK_REFUSED("count is -1", lk::rows(logits, -1, width));
  CHECK_REFUSED("width is -1", lk::rows(logits, count, -1));
  CHECK_REFUSED("stride is 9", lk::rows(logits, count, width, 9));
  CHECK_REFUSED("data has size 100", lk::rows(logits, 11, width));
  CHECK_REFUSED("data has size 100", lk::rows(logits, 2, width, 91));
  CHECK_REFUSED("data has size 100", lk::rows(logits, 5, width, std::int64_t{1} << 62));
  CHECK_NOTHROW(lk::rows(logits, 2, width, 90));
}

TEST_CASE_FIXTURE(valid_call, "an input that cannot be read is refused") {
  input = {lk::rows(null<float>, count, width)};
  CHECK_REFUSED("logits is null", sample());
  CHECK_REFUSED("input is null", apply(lk::rows(floats, count, width)));

  input = {lk::rows(reinterpret_cast<float*>(reinterpret_cast<std::byte*>(logits.data()) + 2), count, width)};
  check_both_refuse("is not aligned to its 4-byte elements");

  input = {lk::rows(logits, count, 0)};
  check_both_refuse("has width 0");

  input = {lk::rows(logits.data(), count, lk::max_width + 1)};
  check_both_refuse("has width 4194305");

  input = {lk::rows(logits.data(), std::int64_t{1} << 31, width)};
  check_both_refuse("has 2147483648 rows");

  input = {lk::rows(logits, count, width), null<const std::int32_t>};
  check_both_refuse("first_rows: count is null");
}

TEST_CASE_FIXTURE(valid_call, "the noise's arrays must exist and cover the rows") {
  noise = {.seed = lk::per_row(ints.first(2))};
  CHECK_REFUSED("rng: seed has size 2", sample());
  noise = {.step = lk::on_device(null<std::uint64_t>)};
  CHECK_REFUSED("rng: step is null", sample());
}

TEST_CASE_FIXTURE(valid_call, "sample's outputs must exist and cover the rows") {
  const lk::sample_outputs valid = out;
  const auto check_refused = [&](const char* reason, const lk::sample_outputs& spoilt) {
    out = spoilt;
    CHECK_REFUSED(reason, sample());
  };
  check_refused("tokens is null", {.logprobs = valid.logprobs});
  check_refused("tokens is null", {.tokens = null<std::int64_t>, .status = valid.status});
  check_refused("tokens has size 2", {.tokens = ints.first(2), .logprobs = valid.logprobs});
  check_refused("logprobs is null", {.tokens = valid.tokens, .logprobs = null<float>});
  check_refused("logprobs has size 2", {.tokens = valid.tokens, .logprobs = floats.first(2)});
  check_refused("status has size 1", {.tokens = valid.tokens, .status = memory.filled(1, lk::row_status::ok)});
  check_refused("logprobs overlaps logits, at an offset of 44 bytes",
                {.tokens = valid.tokens, .logprobs = logits.subspan(11)});
  check_refused("logprobs overlaps tokens",
                {.tokens = reinterpret_cast<std::int32_t*>(floats.data()), .logprobs = floats});
}

TEST_CASE_FIXTURE(valid_call, "apply's output must have the input's shape, and be the input or lie apart from it") {
  CHECK_REFUSED("output is null", apply(lk::rows(null<float>, count, width)));
  CHECK_REFUSED("output has 2 rows of width 10", apply(lk::rows(floats, 2, width)));
  CHECK_REFUSED("output has 3 rows of width 11", apply(lk::rows(floats, count, 11)));

  input = {lk::rows(floats, count, width)};
  CHECK_REFUSED("output overlaps the input, at an offset of 4 bytes", apply(lk::rows(floats.subspan(1), count, width)));
  CHECK_REFUSED("output overlaps the input, at an offset of 116 bytes",
                apply(lk::rows(floats.subspan(29), count, width)));
  CHECK_REFUSED("output overlaps the input, at an offset of 0 bytes", apply(lk::rows(floats, count, width, 11)));

  input = {lk::rows(logits, count, width, 20)};
  CHECK_NOTHROW(apply(lk::rows(logits.subspan(width), count, width, 20)));  // other columns of the same matrix
}

TEST_CASE_FIXTURE(valid_call, "an empty batch is no mistake, and needs no memory") {
  input = {lk::rows(null<float>, 0, width)};
  chain = lk::dynamic_chain(lk::temperature(lk::per_row(null<float>)));
  CHECK_NOTHROW(sample());
  CHECK_NOTHROW(apply(lk::rows(null<float>, 0, width)));
}

}  // namespace llmkit_test
