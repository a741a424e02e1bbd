// Mistakes that the host can see: the error names the argument and its value, and nothing is written.
#include <doctest/doctest.h>

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "support/valid_call.hpp"

namespace llmkit_test {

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
  chain = builder.chain(memory, count);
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
  chain = builder.chain(memory, count);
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

  input = {lk::rows(logits.data(), lk::max_count + 1, width)};
  check_both_refuse("has 1073741825 rows");

  input = {lk::rows(logits.data(), std::int64_t{1} << 32, width)};
  check_both_refuse("has 4294967296 rows");

  input = {lk::rows(logits, count, width), null<const std::int32_t>};
  check_both_refuse("first_rows: count is null");
}

TEST_CASE_FIXTURE(valid_call, "the noise's arrays must exist and cover the rows") {
  noise = {.seed = lk::per_row(ints.first(2))};
  CHECK_REFUSED("rng: seed has size 2", sample());
  noise = {.step = lk::on_device(null<std::uint64_t>)};
  CHECK_REFUSED("rng: step is null", sample());
  CHECK_REFUSED("rng: step is null", under_test().apply(chain, input, lk::rows(floats, count, width), noise));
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

TEST_CASE_FIXTURE(valid_call, "the tokens to score, and the outputs, must exist and cover the rows") {
  const auto ranks = memory.filled<std::int64_t>(100, unwritten);
  const lk::score_outputs valid{.logprobs = floats};
  const auto score = [&](const lk::score_outputs& into, std::span<const int> tokens, const lk::rng& source = {}) {
    under_test().score_tokens(chain, input, tokens, into, source);
  };
  CHECK_REFUSED("tokens has size 2", score(valid, ints.first(2)));
  CHECK_REFUSED("tokens is null", score(valid, {null<const int>, count}));
  CHECK_REFUSED("rng: seed has size 2", score(valid, ints, {.seed = lk::per_row(ints.first(2))}));
  CHECK_REFUSED("has no output", score({}, ints));
  CHECK_REFUSED("logprobs is null", score({.logprobs = null<float>}, ints));
  CHECK_REFUSED("logprobs has size 2", score({.logprobs = floats.first(2)}, ints));
  CHECK_REFUSED("ranks is null", score({.logprobs = floats, .ranks = null<int>}, ints));
  CHECK_REFUSED("ranks has size 2", score({.ranks = ranks.first(2)}, ints));
  CHECK_REFUSED("status has size 1", score({.status = memory.filled(1, lk::row_status::ok)}, ints));
  CHECK_REFUSED("top_ids is null", score({.top_ids = lk::rows(null<int>, count, 5)}, ints));
  CHECK_REFUSED("top_ids has size 2", score({.top_ids = lk::rows(ranks, 2, 5)}, ints));
  CHECK_REFUSED("top_logprobs has size 2", score({.top_logprobs = lk::rows(floats, 2, 5)}, ints));
  CHECK_REFUSED("top_ids has width 1025", score({.top_ids = lk::rows(ranks.data(), count, lk::max_top + 1)}, ints));
  CHECK_REFUSED("top_logprobs has width 4",
                score({.top_ids = lk::rows(ranks, count, 5), .top_logprobs = lk::rows(floats, count, 4)}, ints));
  CHECK_REFUSED("ranks overlaps tokens", score({.ranks = ints}, ints));
  CHECK_REFUSED("top_logprobs overlaps logprobs",
                score({.logprobs = floats.subspan(7), .top_logprobs = lk::rows(floats, count, 5)}, ints));
  CHECK_REFUSED("top_logprobs overlaps logits", score({.top_logprobs = lk::rows(logits, count, 5)}, ints));
  CHECK(memory.read(ranks) == std::vector<std::int64_t>(ranks.size(), unwritten));

  chain = lk::dynamic_chain(lk::temperature(-1));
  CHECK_REFUSED("temperature is -1", score(valid, ints));
}

TEST_CASE_FIXTURE(valid_call, "an empty batch is no mistake, and needs no memory") {
  input = {lk::rows(null<float>, 0, width)};
  chain = lk::dynamic_chain(lk::temperature(lk::per_row(null<float>)));
  CHECK_NOTHROW(sample());
  CHECK_NOTHROW(apply(lk::rows(null<float>, 0, width)));
  CHECK_NOTHROW(under_test().score_tokens(chain, input, {}, {.logprobs = floats}));
}

}  // namespace llmkit_test
