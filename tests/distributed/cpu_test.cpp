// One file, so that the engine compiles once.
#include <algorithm>
#include <cmath>
#include <llmkit/head.hpp>
#include <numeric>
#include <set>

#include "check_cases.hpp"
#include "support/refusal.hpp"

namespace llmkit_test {
namespace {

using any_chain = lk::detail::spliced_chain;
using lk::detail::built_in_stages;
using enum lk::shard_protocol;

constexpr int cpu_cases = 800;
constexpr lk::rng noise{.seed = 5, .step = 1};

/// The same logits on every rank, which takes an equal share of their columns.
struct even_split {
  explicit even_split(thread_ranks& group, int batch = 2, int width = 1200)
      : ranks(group), rows(batch), vocab(width), logits(random_floats(rows * vocab, 1)), tokens(rows), status(rows) {}

  [[nodiscard]] auto columns(int first, int width) const { return lk::rows(logits.data() + first, rows, width, vocab); }
  [[nodiscard]] auto mine() const { return columns(first(), vocab / ranks.size()); }
  [[nodiscard]] int first() const { return vocab / ranks.size() * ranks.rank(); }

  template <class Logits>
  std::vector<int> draw_from(const auto& chain, const Logits& source) {
    lk::sample(on, any_chain(chain), source, noise, {.tokens = tokens, .status = status});
    return tokens;
  }

  std::vector<int> draw(const auto& chain, int most_count = 0) {
    return draw_from(chain, lk::sharded(ranks, mine(), {first(), vocab, most_count}));
  }

  thread_ranks& ranks;
  int rows;
  int vocab;
  lk::cpu on;
  std::vector<float> logits;
  std::vector<int> tokens;
  std::vector<lk::row_status> status;
};

TEST_CASE("any chain on uneven slices gives every rank the results and the states of one rank") {
  check_cases<any_chain, float>(cpu_cases, {}, [](int /*number*/) { return lk::cpu(); });
}

TEST_CASE("those chains have every built-in stage") {
  std::set<int> seen;
  for (int number = 0; number < cpu_cases; ++number) {
    const split_case own(number, ranks_of_case(number), {});
    lk::detail::link_traits<any_chain>::for_each(own.chain, [&]<class Stage>(const Stage& /*stage*/) {
      if constexpr (built_in_stages::contains<Stage>) seen.insert(built_in_stages::index_of<Stage>);
    });
  }
  CHECK(seen.size() == built_in_stages::size);
}

TEST_CASE("the host picks the protocol from the chain") {
  on_ranks(1, [](thread_ranks& ranks) {
    const even_split own(ranks);
    const std::vector<int> ints{1, 1};
    const std::vector<float> floats{1, 1};
    const lk::history past{.tokens = lk::rows(ints, 2, 1), .prompt_length = 0};
    const auto of = [&](const auto& chain, int most_count = 0) {
      return lk::sharded(ranks, own.mine(), {.vocab = own.vocab, .most_count = most_count}).protocol(chain);
    };
    const auto penalty = lk::repetition_penalty(1.2f, past);
    const auto waits = lk::min_tokens(5, ints, past);
    const auto any_temperature = lk::temperature(lk::per_row(floats));
    const auto budget = lk::thinking_budget(5, {.open = ints, .close = ints}, past);

    CHECK(of(penalty | budget | any_temperature | lk::top_k(1024)) == candidates);
    CHECK(of(lk::ban(ints) | penalty | any_temperature | lk::top_k(1024) | lk::typical(0.5f) | penalty) == candidates);
    CHECK(of(lk::top_p(1) | lk::min_p(0) | lk::top_k(0) | lk::temperature(0)) == candidates);
    CHECK(of(lk::top_k(lk::per_row(ints)), 64) == candidates);
    CHECK(of(waits | penalty | lk::top_k(9) | lk::top_p(0.5f) | any_temperature) == candidates);

    CHECK(of(lk::chain()) == winners);
    CHECK(of(waits | penalty | any_temperature) == winners);
    CHECK(of(penalty | lk::min_p(0.1f) | any_temperature) == winners);

    CHECK(of(lk::top_p(0.9f)) == whole_rows);
    CHECK(of(budget) == whole_rows);
    CHECK(of(budget | budget | lk::top_k(9)) == whole_rows);
    CHECK(of(lk::top_k(1025)) == whole_rows);
    CHECK(of(lk::top_k(lk::per_row(ints))) == whole_rows);
    CHECK(of(lk::min_p(0.1f, {.min_keep = 2})) == whole_rows);
    CHECK(of(lk::min_p(0.1f) | penalty) == whole_rows);
    CHECK(of(waits | lk::top_k(9) | lk::ban(ints)) == whole_rows);
  });
}

TEST_CASE("each protocol keeps to its bytes") {
  on_ranks(8, [](thread_ranks& ranks) {
    constexpr int rows = 16;
    even_split own(ranks, rows, 151936);
    const auto bytes_a_row = [&](const auto& chain) {
      std::vector<std::size_t>& sent = ranks.exchange().sent;
      sent.clear();
      own.draw(chain);
      std::vector<std::size_t> each(sent.begin() + 1, sent.end());  // a cpu checks the slices in every call
      for (std::size_t& bytes : each) bytes /= rows;
      return each;
    };
    using sizes = std::vector<std::size_t>;
    CHECK(bytes_a_row(lk::temperature(0.8f) | lk::top_k(50) | lk::top_p(0.9f)) == sizes{8 * 50 + 24});
    CHECK(bytes_a_row(lk::top_k(1024)) == sizes{8 * 1024 + 24});
    CHECK(bytes_a_row(lk::temperature(0.8f)) == sizes{24, 40});
    CHECK(bytes_a_row(lk::min_p(0.05f)) == sizes{24, 40});
    CHECK(bytes_a_row(lk::top_p(0.9f)) == sizes{151936 / 8 * sizeof(float), 1});  // 12 bytes for every eighth row
  });
}

TEST_CASE("a count that is off or above the stated most refuses its row alone") {
  on_ranks(3, [](thread_ranks& ranks) {
    even_split own(ranks, 4);
    const std::vector<int> counts{8, 9, 0, 1};
    const auto chain = lk::top_k(lk::per_row(counts));
    const std::vector<int> whole = own.draw_from(chain, own.columns(0, own.vocab));
    CHECK(own.draw(chain, 8) == std::vector{whole[0], lk::dead_token, lk::dead_token, whole[3]});
    constexpr auto refused = lk::row_status::refused | lk::row_status::dead;
    CHECK(own.status == std::vector{lk::row_status::ok, refused, refused, lk::row_status::ok});
    CHECK(own.draw(chain) == whole);
  });
}

TEST_CASE("min_tokens gives way only if every slice is dead") {
  on_ranks(3, [](thread_ranks& ranks) {
    even_split own(ranks);
    const std::vector<int> allowed{7, 7, 7, 1100};
    const std::vector<int> end{7};
    own.logits[own.vocab + 7] = 100;
    const auto rules = lk::allow(lk::rows(allowed, 2, 2)) | lk::min_tokens(5, end, {.tokens = end, .prompt_length = 1});
    CHECK(own.draw(rules) == std::vector{7, 1100});
    CHECK(own.draw(rules | lk::top_k(1)) == std::vector{7, 1100});
  });
}

TEST_CASE("a forced token need not be among its slice's first, and is not forced once removed") {
  on_ranks(3, [](thread_ranks& ranks) {
    even_split own(ranks);
    const std::vector<int> open{3};
    const std::vector<int> close{900};
    const std::vector<int> banned{-1, 900};
    own.logits[900] = -50;
    own.logits[own.vocab + 5] = 100;
    const auto budget = lk::thinking_budget(0, {open, close}, {.tokens = open, .prompt_length = 0});
    CHECK(own.draw(lk::ban(lk::rows(banned, 2, 1)) | budget | lk::top_k(5)) == std::vector{900, 5});
  });
}

TEST_CASE("every rank hears of slices that do not fit, and of calls that differ") {
  on_ranks(3, [](thread_ranks& ranks) {
    even_split own(ranks);
    const int odd = ranks.rank() == 1 ? 1 : 0;
    const auto draw = [&](int shift, int width, int rows, int vocab, int k = 5) {
      const auto slice = lk::rows(own.logits, rows, width);
      own.draw_from(lk::top_k(k), lk::sharded(ranks, slice, {.first = own.first() + shift, .vocab = vocab}));
    };
    CHECK_REFUSED("the ranks 1 and 2 both have the id 800", draw(0, 400 + odd, 2, 1200));
    CHECK_REFUSED("no rank has the ids 400 to 400", draw(odd, 400 - odd, 2, 1200));
    CHECK_REFUSED("no rank has the ids 1200 to 1299", draw(0, 400, 2, 1300));
    CHECK_REFUSED("rank 2 has 400 ids from 800 on, which a vocab of 1199 does not hold", draw(0, 400, 2, 1199));
    CHECK_REFUSED("rank 1 has 400 ids from -100 on", draw(-500 * odd, 400, 2, 1200));
    CHECK_REFUSED("rank 1 has a vocab of 1201, but rank 0 has 1200", draw(0, 400, 2, 1200 + odd));
    CHECK_REFUSED("rank 1 has 0 rows, but rank 0 has 2", draw(0, 400, 2 - 2 * odd, 1200));
    CHECK_REFUSED("rank 1 has another chain", draw(0, 400, 2, 1200, 5 + odd));
    CHECK_REFUSED("vocab is 0", draw(0, 400, 2, 0));
    CHECK_REFUSED("most_count is 1025", own.draw(lk::top_k(5), 1025));

    std::vector<float> logprobs(2);
    lk::sample_outputs out{.tokens = own.tokens};
    if (odd != 0) out.logprobs = logprobs;
    const auto logits = lk::sharded(ranks, own.mine(), {own.first(), own.vocab});
    CHECK_REFUSED("rank 1 has other outputs", lk::sample(own.on, any_chain(lk::chain()), logits, noise, out));
    CHECK_NOTHROW(draw(0, 400, 0, 1200));
  });
}

TEST_CASE("a row that is padding on some ranks gets no token on the others") {
  on_ranks(2, [](thread_ranks& ranks) {
    even_split own(ranks);
    const int live = 2 - ranks.rank();
    const auto logits = lk::sharded(ranks, lk::first_rows(own.mine(), &live), {own.first(), own.vocab});
    for (const lk::dynamic_chain& chain : std::vector<lk::dynamic_chain>{lk::top_k(5), lk::chain(), lk::top_p(0.5f)}) {
      const int first = own.draw_from(chain, own.columns(0, own.vocab))[0];
      CHECK(own.draw_from(chain, logits) == std::vector{first, ranks.rank() == 0 ? lk::dead_token : -1});
    }
  });
}

struct last_token {
  int id = -1;
};

/// Its state is not named as the library's is.
struct never_twice {
  lk::row_state<last_token> memory;

  float operator()(float score, lk::coord at) const { return at.id == memory[at.row]->id ? -INFINITY : score; }
  void after_draw(lk::coord token, float /*logprob*/) const { memory[token.row]->id = token.id; }
};

TEST_CASE("a user's state moves on alike on every rank") {
  on_ranks(3, [](thread_ranks& ranks) {
    even_split own(ranks, 4);
    std::vector<last_token> split(4);
    std::vector<last_token> whole(4);
    std::vector<int> expected(4);
    for (int step = 0; step < 3; ++step) {
      lk::sample(own.on, lk::chain(never_twice{lk::per_row(whole)}), own.columns(0, own.vocab), noise, expected);
      lk::sample(own.on, lk::chain(never_twice{lk::per_row(split)}),
                 lk::sharded(ranks, own.mine(), {own.first(), own.vocab}), noise, own.tokens);
      CHECK(own.tokens == expected);
      CHECK(std::ranges::equal(split, expected, {}, &last_token::id));
    }
  });
}

TEST_CASE("a slice of an lm_head is a shard") {
  constexpr int depth = 40;
  const std::vector<float> weights = random_floats(1203 * depth, 2);
  const std::vector<float> hidden = random_floats(3 * depth, 3);
  on_ranks(3, [&](thread_ranks& ranks) {
    even_split own(ranks, 3, 1203);
    const lk::lm_head whole(own.on, lk::rows(weights, own.vocab, depth));
    lk::apply(own.on, lk::chain(), whole(lk::rows(hidden, 3, depth)), lk::rows(own.logits, 3, own.vocab));
    const lk::lm_head head(own.on, lk::rows(weights.data() + std::ptrdiff_t{own.first()} * depth, 401, depth));
    const auto logits = lk::sharded(ranks, head(lk::rows(hidden, 3, depth)), {own.first(), own.vocab});
    const std::vector<int> banned = own.draw(lk::temperature(0));
    for (const lk::dynamic_chain& cut : std::vector<lk::dynamic_chain>{lk::top_k(20), lk::chain(), lk::top_p(0.9f)}) {
      const auto chain = lk::ban(banned) | lk::temperature(4) | cut;
      const std::vector<int> expected = own.draw_from(chain, own.columns(0, own.vocab));
      CHECK(own.draw_from(chain, logits) == expected);
    }
  });
}

}  // namespace
}  // namespace llmkit_test
