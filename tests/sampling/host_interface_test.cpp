// The calls as users write them, with no backend in between.
#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cuda/std/mdspan>
#include <llmkit/llmkit.hpp>
#include <span>
#include <stdexcept>
#include <type_traits>
#include <utility>
#include <vector>

#include "support/checks.hpp"
#include "support/refusal.hpp"

namespace llmkit_test {
namespace {

template <class K>
concept is_a_k = requires(K k) { lk::top_k(k); };

template <class Array>
concept may_be_viewed = requires { lk::per_row(std::declval<Array>()); };

template <class Array>
using per_row_of = decltype(lk::per_row(std::declval<Array>()));

static_assert(is_a_k<int> && is_a_k<std::size_t> && is_a_k<per_row_of<const std::int64_t*>>);
static_assert(!is_a_k<double> && !is_a_k<float> && !is_a_k<bool>, "top_k(0.9) was meant to be top_p(0.9)");
static_assert(!is_a_k<per_row_of<float*>>);
static_assert(!std::is_convertible_v<per_row_of<int*>, lk::param<float>>);

static_assert(std::is_convertible_v<std::vector<int>&, lk::id_list> &&
              std::is_convertible_v<std::span<const long>, lk::id_list>);
static_assert(!std::is_convertible_v<const int*, lk::id_list>, "a pointer does not say how long its list is");
static_assert(!std::is_convertible_v<std::vector<int>, lk::id_list> &&
              !std::is_convertible_v<std::span<float>, lk::id_list>);
static_assert(!std::is_convertible_v<std::span<std::int64_t>, lk::mask_list>, "a mask's words have 32 bits");

static_assert(may_be_viewed<std::vector<float>&> && may_be_viewed<std::span<const float>>);
static_assert(!may_be_viewed<std::vector<float>>, "a view of a temporary would dangle");
static_assert(!may_be_viewed<std::array<float, 2>> && !may_be_viewed<std::array<const float, 2>>);
static_assert(may_be_viewed<cuda::std::mdspan<const float, cuda::std::dextents<int, 1>>>);

static_assert(std::is_trivially_copyable_v<classic_chain> && std::is_trivially_copyable_v<mixed_chain>);
static_assert(std::is_trivially_copyable_v<lk::dynamic_chain>);
static_assert(lk::chain().size() == 0 && (lk::top_k(1) | lk::chain(lk::top_p(1), user::soft_cap{1})).size() == 3);

static_assert(std::is_base_of_v<std::invalid_argument, lk::usage_error>);

struct last_token {
  int id = 0;
};

/// Reads its state in its map, and not in `bind`.
struct avoid_last {
  lk::row_state<last_token> state;

  float operator()(float score, lk::coord at) const { return at.id == state[at.row]->id ? score - 3 : score; }
  void after_draw(lk::coord token, float /*logprob*/) const { state[token.row]->id = token.id; }
};

struct ban_last {
  struct source {
    int id = 0;
    static int size() { return 1; }
    lk::touch operator[](int /*i*/) const { return {id}; }
  };

  lk::row_state<last_token> state;

  [[nodiscard]] bool off(int row) const { return state[row] == nullptr; }
  [[nodiscard]] source touches(int row) const { return {state[row]->id}; }
  static int max_touches() { return 1; }
  float operator()(float /*score*/, lk::coord /*at*/, lk::tally /*seen*/) const { return -INFINITY; }
};

constexpr float inf = INFINITY;

}  // namespace

/// Declares no `needs`.
struct keep_by_statistics {
  [[nodiscard]] static auto cut(const lk::row_stats& row) {
    return lk::keep_first(static_cast<int>(std::lround(std::exp(row.entropy) + row.mean + row.sum)) - row.count + 1);
  }
};

TEST_CASE("a rule that names no statistics gets them all") {
  std::vector<float> scores{0.2f, 0.2f, 0.2f, 0.2f, -INFINITY};
  lk::apply(lk::cpu{}, keep_by_statistics{}, lk::rows(scores, 1, 5), lk::rows(scores, 1, 5));
  CHECK(scores == std::vector{0.2f, 0.2f, -INFINITY, -INFINITY, -INFINITY});
}

TEST_CASE("a router whose row dies is run again without its min_tokens") {
  const std::vector<float> logits{1, 2, 3};
  const std::vector<int> only{1};
  int id = 0;
  lk::row_status status{};
  lk::route(lk::cpu{}, lk::allow(only) | lk::min_tokens(5, only, {.tokens = only, .prompt_length = 1}),
            cuda::std::mdspan<const float, cuda::std::extents<int, 1, 3>>(logits.data()),
            {.ids = lk::rows(&id, 1, 1), .status = &status});
  CHECK(id == 1);
  CHECK(status == lk::row_status::ok);
}

TEST_CASE("a user's map and rule join a static chain") {
  const std::array<float, 4> logits{0, 40, -1, 3};
  std::array<float, 4> left{};
  // The three that top_k keeps have the probabilities 0.015, 0.800 and 0.186, and top_a asks for 0.064.
  lk::apply(lk::cpu{}, user::soft_cap{4} | lk::top_k(3) | user::top_a{0.1f}, lk::rows(logits, 1, 4),
            lk::rows(left, 1, 4));
  CHECK(left[0] == -inf);
  CHECK(left[1] == doctest::Approx(4));
  CHECK(left[2] == -inf);
  CHECK(left[3] == doctest::Approx(4 * std::tanh(0.75)));
}

TEST_CASE("arrays may be containers, spans, built-in arrays or pointers, and rows any mdspan") {
  const std::vector<float> logits{0, 9, 1, 7, 2, 3};
  const auto greedy = lk::temperature(0);
  lk::cpu on;

  std::vector<int> in_vector(2);
  lk::sample(on, greedy, lk::rows(logits, 2, 3), {.step = 0}, in_vector);
  CHECK(in_vector == std::vector{1, 0});

  lk::sample(on, greedy, lk::rows(logits.data() + 3, 1, 3), {.step = 0}, cuda::std::mdspan(in_vector.data(), 1));
  CHECK(in_vector == std::vector{0, 0});

  long long in_array[2] = {};
  lk::sample(on, greedy, cuda::std::mdspan(logits.data(), 2, 2), {.step = 0}, in_array);
  CHECK((in_array[0] == 1 && in_array[1] == 1));

  const std::uint64_t live = 1;
  lk::sample(on, greedy, lk::first_rows(lk::rows(logits.data(), 2, 3), lk::on_device(&live)), {.step = 0},
             in_vector.data());
  CHECK(in_vector == std::vector{1, -1});
  CHECK_REFUSED("count is per_row", lk::first_rows(lk::rows(logits, 2, 3), lk::per_row(in_vector)));

  const cuda::std::mdspan<const float, cuda::std::dextents<int, 2>, cuda::std::layout_left> columns(logits.data(), 2,
                                                                                                    3);
  CHECK_REFUSED("logits has its entries 2 apart", lk::sample(on, greedy, columns, {.step = 0}, in_vector));
}

TEST_CASE("a dynamic chain may be appended to itself") {
  lk::dynamic_chain chain = lk::temperature(0.5f);
  chain |= chain;
  std::array<float, 2> row{1, -inf};
  under_test().apply(chain, {lk::rows(row, 1, 2)}, lk::rows(row, 1, 2));  // whose dynamic chain is compiled already
  CHECK(row == std::array<float, 2>{4, -inf});
}

TEST_CASE("apply may narrow its scores") {
  const std::array<float, 3> logits{1, -1e5f, -inf};
  std::array<__half, 3> left{};
  lk::apply(lk::cpu{}, lk::temperature(0.25f), lk::rows(logits, 1, 3), lk::rows(left, 1, 3));
  CHECK(std::vector<float>(left.begin(), left.end()) == std::vector<float>{4, -65504, -inf});
}

TEST_CASE("two rows may share a chain of their own, but not a state inside it") {
  const std::vector<float> logits(6);
  std::vector<lk::mirostat_state> states(2);
  std::vector<int> slots{1, 1};
  const std::vector<int> first_chain{0, 0};
  const std::vector<lk::dynamic_chain> chains{lk::mirostat(5, 0.1f, lk::per_row(states, slots))};
  std::vector<int> tokens(2);
  const auto draw = [&] {
    lk::sample(lk::cpu{}, lk::row_chains(lk::per_row(chains, first_chain), 0), lk::rows(logits, 2, 3), {1, 0}, tokens);
  };
  CHECK_REFUSED("rows 0 and 1 share a stage's state", draw());
  CHECK(states[1].started == 0);
  slots[0] = 0;
  draw();
  CHECK(states[0].started + states[1].started == 2);
}

TEST_CASE("a stage learns of the row as it was drawn from, whatever the stages before it have learnt") {
  const std::array<float, 3> logits{0, 0, 0};
  std::array<last_token, 1> last{{{-1}}};
  std::array<lk::mirostat_state, 1> state{};
  int token = -1;
  lk::sample(lk::cpu{}, avoid_last{last} | lk::mirostat(5, 1, state), lk::rows(logits, 1, 3), lk::rng{.step = 0},
             &token);
  CHECK(last[0].id == token);
  CHECK(state[0].mu == doctest::Approx(10 - (std::log2(3.0) - 5)));
}

TEST_CASE("a stage that is off is not asked what it touches") {
  const std::array<float, 4> logits{1, 2, 1, 2};
  std::array<last_token, 1> last{{{1}}};
  const std::array slots{-1, 0};
  std::array<float, 4> left{};
  lk::apply(lk::cpu{}, lk::chain(ban_last{lk::per_row(last, slots)}), lk::rows(logits, 2, 2), lk::rows(left, 2, 2));
  CHECK(left == std::array<float, 4>{1, 2, 1, -inf});
}

TEST_CASE("max_touches counts each list and history once") {
  const std::vector<int> tokens(700);
  const std::vector<int> banned(9);
  const lk::history past{tokens};
  CHECK(lk::max_touches(lk::top_k(5)) == 0);
  CHECK(lk::max_touches(lk::dynamic_chain(lk::presence_penalty(1, past) | lk::dry(1, past) | lk::ban(banned))) == 709);
}

TEST_CASE("validate refuses what an operation would") {
  const std::vector<float> two(2, 1);
  const lk::dynamic_chain chain = lk::top_k(5) | lk::temperature(lk::per_row(two));
  CHECK_NOTHROW(lk::validate(lk::cpu{}, chain, 2));
  CHECK_REFUSED("temperature has size 2", lk::validate(lk::cpu{}, chain, 3));
  CHECK_REFUSED("has -1 rows", lk::validate(lk::cpu{}, chain, -1));
}

TEST_CASE("a static chain of 33 stages is refused wherever it is given") {
  const auto twice = [](const auto& chain) { return lk::chain(chain, chain); };
  const auto longest = twice(twice(twice(twice(twice(lk::top_k(5))))));
  CHECK_NOTHROW(lk::validate(lk::cpu{}, longest, 1));
  const auto too_long = longest | lk::top_k(5);
  CHECK_REFUSED("chain has 33 stages", lk::validate(lk::cpu{}, too_long, 1));
  CHECK_REFUSED("chain has 33 stages", lk::scratch_bytes(too_long, 1, 10));
  CHECK_REFUSED("chain has 33 stages", lk::workspace_bytes(too_long, 10));
  CHECK_REFUSED("would have 33 stages", lk::dynamic_chain(too_long));
}

TEST_CASE("stages that share a history share its scratch") {
  const std::vector<int> tokens(2048);
  const std::vector<int> others(2048);
  const auto one = lk::presence_penalty(1, {tokens});
  CHECK(lk::workspace_bytes(lk::top_k(5) | lk::typical(0.9f), 128'256) == 0);
  CHECK(lk::scratch_bytes(one | lk::frequency_penalty(1, {tokens}), 64, 128'256) ==
        lk::scratch_bytes(one, 64, 128'256));
  CHECK(lk::scratch_bytes(one | lk::frequency_penalty(1, {others}), 64, 128'256) > lk::scratch_bytes(one, 64, 128'256));
}

TEST_CASE("scratch is under a tenth of the input and 8 bytes a row, and enough for any smaller batch") {
  const lk::dynamic_chain chain = lk::temperature(0.8f) | lk::top_k(50) | lk::top_p(0.9f);
  for (const std::int64_t rows : {64, 256, 257, 1024, 100'000}) {
    for (const int width : {1, 1000, 16'256, 16'257, 50'257, 128'256, 262'144, 262'145, lk::max_width}) {
      const std::size_t bytes = lk::scratch_bytes(chain, rows, width);
      CHECK(bytes < 2048 + 8 * rows + rows * width * sizeof(__half) / 10);
      CHECK(bytes >= lk::scratch_bytes(chain, rows - 1, width));
      CHECK(bytes >= lk::scratch_bytes(chain, rows, std::max(width - 1, 1)));
    }
  }
  CHECK_REFUSED("has width 4194305", lk::scratch_bytes(chain, 1, lk::max_width + 1));
  CHECK_REFUSED("has -1 rows", lk::cpu{}.reserve(chain, -1, 10));
}

TEST_CASE("a grouping's scratch is enough for fewer tokens") {
  for (const int experts : {1, 8, 256, 300, 1024, 1500, 5000, 100'000}) {
    std::size_t most_used = 0;
    int too_small = 0;
    for (int tokens = 0; tokens < 20'000; ++tokens) {
      most_used = std::max(most_used, lk::detail::measure<lk::detail::grouping_scratch>(
                                          true, lk::detail::lay_out_grouping(8 * tokens, experts, true)));
      too_small +=
          lk::scratch_bytes({.experts = experts}, tokens, 8) < most_used + lk::detail::ticket_bytes * (most_used > 0);
    }
    CAPTURE(experts);
    CHECK(too_small == 0);
  }
}

}  // namespace llmkit_test
