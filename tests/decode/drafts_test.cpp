// Verifying speculative drafts, by matching and by rejection sampling.
#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <numeric>
#include <vector>

#include "support/checks.hpp"
#include "support/chi_square.hpp"
#include "support/draft_checks.hpp"
#include "support/random_cases.hpp"
#include "support/random_drafts.hpp"
#include "support/refusal.hpp"
#include "support/row_shapes.hpp"

namespace llmkit_test {
namespace {

/// Rounds of sequences that all have the same logits, and drafts of two tokens.
struct experiment {
  matrix target;  ///< Three rows.
  matrix draft;   ///< Two rows.
  draft_settings settings;

  /// The draft model draws with the target's own seed and steps: the worst that a user can do.
  [[nodiscard]] verdicts round(int rows, std::uint64_t seed, bool by_rejection) const {
    draft_case call{.loop = {.sequences = std::vector<sequence_data>(rows), .capacity = 3},
                    .settings = settings,
                    .drafts = token_list(std::size_t{2} * rows),
                    .seed = seed};
    for (int position = 0; position < 2; ++position) {
      const test_case drafting{.rows = matrix(rows, draft[position]), .seed = seed, .step = position};
      const token_list drawn = stored_case(under_test(), drafting).sample_tokens_only().tokens;
      for (int row = 0; row < rows; ++row) call.drafts[2 * row + position] = drawn[row];
    }
    for (int row = 0; row < rows; ++row) {
      call.logits.insert(call.logits.end(), target.begin(), target.end());
      if (by_rejection) call.draft_logits.insert(call.draft_logits.end(), draft.begin(), draft.end());
    }
    return verify(under_test(), call);
  }

  [[nodiscard]] reference::row expected(int position) const {
    const test_case plain{.rows = {target[position]},
                          .chain = {temperature(settings.temperature), top_k(settings.k), top_p(settings.p)}};
    return plain.expected(0, false);
  }

  /// The chance that rejection sampling keeps the first token: the sum of `min(p, q)`.
  [[nodiscard]] double overlap() const {
    const reference::row p = expected(0);
    double total = 0;
    for (const float score : draft[0]) total += std::exp(score);
    double shared = 0;
    for (const auto& each : p.entries()) {
      const double q = each.id < std::ssize(draft[0]) ? std::exp(draft[0][each.id]) / total : 0;
      shared += std::min(std::exp(each.score - p.best()) / p.mass(), q);
    }
    return shared;
  }
};

experiment make_experiment(int width, int draft_width, const draft_settings& settings, dice& random) {
  experiment made{matrix(3, std::vector<float>(width)), {}, settings};
  for (std::vector<float>& row : made.target) {
    for (float& score : row) score = static_cast<float>(1.5 * random.normal());
  }
  for (int position = 0; position < 2; ++position) {
    std::vector<float>& scores = made.draft.emplace_back(made.target[position]);
    scores.resize(draft_width, 1);
    for (float& score : scores) score = round_to(dtype::bf16, score + static_cast<float>(random.normal()));
  }
  return made;
}

void check_distribution(const experiment& trial, bool by_rejection, dice& random) {
  constexpr int rows = 1000;
  constexpr int rounds = 20;
  std::vector counts(3, std::vector<int>(trial.target[0].size()));
  double kept_first = 0;
  for (int round = 0; round < rounds; ++round) {
    const verdicts got = trial.round(rows, random.bits(), by_rejection);
    kept_first += rows - static_cast<double>(std::ranges::count(got.accepted, 0));
    for (const sequence_data& each : got.sequences) {
      for (std::size_t position = 0; position < each.tokens.size(); ++position)
        ++counts[position].at(each.tokens[position]);
    }
  }
  for (int position = 0; position < 3; ++position) {
    CAPTURE(position);
    CHECK(misfit(counts[position], trial.expected(position)) < deviations_allowed);
  }
  if (!by_rejection) return;
  const double chance = trial.overlap();
  CHECK(std::abs(kept_first - rows * rounds * chance) <
        deviations_allowed * std::sqrt(rows * rounds * chance * (1 - chance)));
}

}  // namespace

TEST_CASE("matching gives the tokens, stops and states of plain decoding") {
  std::vector<int> lengths_seen(5);
  for (int number = 0; number < 250; ++number) {
    CAPTURE(number);
    dice random = dice_for(number);
    const draft_case call = random_drafts(under_test(), random, number % 2 == 0 ? 30 : random_width(random));
    const verdicts got = verify(under_test(), call);
    REQUIRE(got == decode_plainly(under_test(), call));
    for (const std::int64_t accepted : got.accepted) ++lengths_seen.at(accepted);
  }
  CHECK(std::ranges::min(lengths_seen) > 3);
}

TEST_CASE("rejection gives only tokens that the chain leaves, and appends them as advance does") {
  for (int number = 0; number < 200; ++number) {
    CAPTURE(number);
    dice random = dice_for(number);
    draft_case call = random_drafts(under_test(), random, number % 2 == 0 ? 30 : random_width(random));
    add_draft_logits(call, random);
    check_rejection(under_test(), call);
  }
}

TEST_CASE("ragged drafts give what padded ones do") {
  for (int number = 0; number < 150; ++number) {
    CAPTURE(number);
    dice random = dice_for(number);
    draft_case call =
        number % 3 == 0 ? random_tree(under_test(), random, 30) : random_drafts(under_test(), random, 300);
    if (number % 3 == 1) add_draft_logits(call, random);
    if (number % 6 == 1) add_drafter(call, random);
    const verdicts padded = verify(under_test(), call);
    call.is_ragged = true;
    CHECK(verify(under_test(), call) == padded);
  }
}

TEST_CASE("faulty offsets make a ragged draft refused, and no other") {
  const lk::row_status refused = lk::row_status::dead | lk::row_status::refused;
  arena memory(under_test());
  const stored_loop loop(memory, {.sequences = std::vector<sequence_data>(6)});
  const auto offsets = memory.copy_of<int>({-1, 0, 3, 2, 4, 4, 5});  // negative, too long, backwards, two sound, past
  const auto status = memory.filled(6, lk::row_status::ok);
  const auto accepted = memory.filled(6, unwritten);
  under_test().verify(dynamic_chain(), stored_matrix(memory, matrix(10, {0})).view(),
                      {.drafts = lk::ragged(memory.filled(4, 0), offsets, 2),
                       .state = loop.state(),
                       .out = {.accepted = accepted, .next = memory.filled(6, 0), .status = status}});
  CHECK(memory.read(status) == std::vector{refused, refused, refused, lk::row_status::ok, lk::row_status::ok, refused});
  CHECK(memory.read(accepted) == std::vector{0, 0, 0, 2, 0, 0});
}

TEST_CASE("a draft's own vocabulary gives what its logits would in the target's columns") {
  int accepted = 0;
  for (int number = 0; number < 60; ++number) {
    CAPTURE(number);
    dice random = dice_for(number);
    draft_case call = random_drafts(under_test(), random, random.one_of({30, 300, 9001}));
    add_draft_logits(call, random);
    const draft_case scattered = add_draft_vocabulary(call, random);
    const verdicts got = verify(under_test(), call);
    CHECK(got == verify(under_test(), scattered));
    accepted += static_cast<int>(got.accepted[0]);
  }
  CHECK(accepted > 10);
}

TEST_CASE("a draft's vocabulary with an id twice, or one that the target lacks, is refused") {
  for (const token_list& ids : {token_list{0, 2, 2}, {0, 1, 4}, {0, -1, 2}}) {
    const draft_case call{.loop = {.sequences = {{}}},
                          .logits = matrix(2, {0, 0, 0, 0}),
                          .drafts = {0},
                          .draft_logits = {{0, 0, 0}},
                          .target_ids = ids};
    if (under_test().checks_memory()) {
      CHECK_REFUSED("target_ids must hold different ids from 0 to 3", verify(under_test(), call));
    } else {
      CHECK(lk::has(verify(under_test(), call).status[0], lk::row_status::refused));
    }
  }
}

TEST_CASE("a drafter that does nothing gives what its plain logits do") {
  for (int number = 0; number < 40; ++number) {
    CAPTURE(number);
    dice random = dice_for(number);
    draft_case call = random_drafts(under_test(), random, random.one_of({30, 3000}));
    add_draft_logits(call, random);
    const verdicts plain = verify(under_test(), call);
    call.drafter = draft_settings{};
    CHECK(verify(under_test(), call) == plain);
  }
}

TEST_CASE("a penalty sees the draft's tokens before each position") {
  draft_case call{.loop = {.sequences = {{}}},
                  .settings = {.penalty = 10, .temperature = 0},
                  .logits = matrix(4, {4, 3, 2, 1}),
                  .drafts = {0, 1, 0}};
  for (const matrix& of_draft : {matrix{}, matrix(3, {0, 0, 0, 0})}) {
    call.draft_logits = of_draft;
    const verdicts got = verify(under_test(), call);
    CHECK(got.accepted == token_list{2});
    CHECK(got.next == token_list{2});
    CHECK(got.sequences[0].tokens == token_list{0, 1, 2});
  }
}

TEST_CASE("a list that lies in the state's table sees the draft's tokens too") {
  arena memory(under_test());
  const auto text = memory.filled(4, -1);
  const lk::decode_state state{lk::rows(text, 1, 4), memory.filled(1, 0), memory.filled(1, lk::finish_reason::none)};
  under_test().verify(
      dynamic_chain(lk::ban(text) | lk::temperature(0)), stored_matrix(memory, matrix(3, {3, 2, 1})).view(),
      {lk::rows(memory.copy_of<int>({0, 1}), 1, 2), {}, 0, state, {memory.filled(1, 0), memory.filled(1, 0)}});
  CHECK(memory.read(text) == std::vector{0, 1, 2, -1});
}

TEST_CASE("an end token in the draft is its last, and no token follows") {
  const verdicts got = verify(under_test(), {.loop = {.sequences = {{}}, .end_tokens = {1}},
                                             .settings = {.temperature = 0},
                                             .logits = {{1, 0}, {0, 1}, {1, 0}, {1, 0}},
                                             .drafts = {0, 1, 0}});
  CHECK(got.accepted == token_list{2});
  CHECK(got.next == token_list{-1});
  CHECK(got.sequences[0] == sequence_data{{0, 1}, lk::finish_reason::end_token, 2});
}

TEST_CASE("a dead row ends a draft with no token") {
  draft_case call{.loop = {.sequences = {{}}},
                  .settings = {.temperature = 0},
                  .logits = {{1, 0}, {NAN, NAN}, {1, 0}},
                  .drafts = {0, 0}};
  for (const matrix& of_draft : {matrix{}, matrix(2, {0, 0})}) {
    call.draft_logits = of_draft;
    const verdicts got = verify(under_test(), call);
    CHECK(got.accepted == token_list{1});
    CHECK(got.next == token_list{lk::dead_token});
    CHECK(got.sequences[0] == sequence_data{{0}, lk::finish_reason::no_token, 1});
  }
}

TEST_CASE("a token that the draft cannot have drawn makes its row refused") {
  const verdicts got = verify(under_test(), {.loop = {.sequences = std::vector<sequence_data>(3)},
                                             .logits = matrix(6, {0, 0, 0, 0}),
                                             .drafts = {1, 3, 0},
                                             .draft_logits = matrix(3, {0, -INFINITY, -INFINITY})});
  const lk::row_status refused = lk::row_status::dead | lk::row_status::refused;
  CHECK(got.status == std::vector{refused, refused, lk::row_status::ok});
  for (const int row : {0, 1}) {
    CHECK(got.next[row] == lk::dead_token);
    CHECK(got.sequences[row] == sequence_data{{}, lk::finish_reason::no_token, 0});
  }
}

TEST_CASE("two drafts for one slot add nothing to it") {
  const draft_case call{
      .loop = {.sequences = {{}, {}}, .slots = {1, 0, 1}}, .logits = matrix(6, {0, 0}), .drafts = {0, 0, 0}};
  if (under_test().checks_memory()) {
    CHECK_REFUSED("rows 0 and 2 share slot 1", verify(under_test(), call));
    return;
  }
  const verdicts got = verify(under_test(), call);
  const lk::row_status refused = lk::row_status::dead | lk::row_status::refused;
  CHECK(got.status == std::vector{refused, lk::row_status::ok, refused});
  CHECK(got.sequences[1] == sequence_data{{}, lk::finish_reason::no_token, 0});
  CHECK(!got.sequences[0].tokens.empty());
}

/// The share of each token at each position, of sequences whose draft of two tokens `drafter` draws from `of_draft`.
matrix shares_with_drafter(const draft_settings& drafter, const std::vector<float>& of_draft, draft_case call) {
  const int rows = call.loop.rows();
  const std::vector<float> target = call.logits.at(0);
  call.logits = matrix(3 * std::size_t{1} * rows, target);
  call.draft_logits = matrix(2 * std::size_t{1} * rows, of_draft);
  call.drafter = drafter;
  call.drafts.resize(call.draft_logits.size());

  arena memory(under_test());
  const stored_loop own(memory, call.loop);
  const stored_matrix logits(memory, matrix(rows, of_draft), {.type = dtype::bf16});
  const auto drawn = memory.filled<std::int64_t>(rows, unwritten);
  for (int position = 0; position < 2; ++position) {
    under_test().sample(drafter.chain(own.state().history()), {logits.view()}, own.state().noise(call.seed),
                        {.tokens = drawn});
    under_test().call(advance_call{drawn, own.state()});
    for (int row = 0; const std::int64_t token : memory.read(drawn)) call.drafts[2 * row++ + position] = token;
  }

  const verdicts got = verify(under_test(), call);
  CHECK(std::ranges::count(got.status, lk::row_status::ok) == rows);
  matrix shares(2, std::vector<float>(target.size()));
  for (int position = 0; position < 2; ++position) {
    for (const sequence_data& each : got.sequences) {
      if (std::ssize(each.tokens) > position) ++shares[position].at(each.tokens[position]);
    }
    const float total = std::accumulate(shares[position].begin(), shares[position].end(), 0.0f);
    for (float& share : shares[position]) share /= total;
  }
  return shares;
}

TEST_CASE("with the drafter's own logits and chain, rejection keeps the target's distribution") {
  const std::vector<float> scores{25.125f, 24.75f, 24.25f};
  const draft_case call{.loop = {.sequences = std::vector<sequence_data>(60'000), .capacity = 3},
                        .settings = {.temperature = 0.7f},
                        .logits = {scores}};
  // Rounding the drafter's scores to bfloat16 would give 0.501, 0.354 and 0.145.
  const std::vector<float> right{0.534f, 0.313f, 0.153f};
  // A wrong history or a wrong coin at the second position would give a wrong q there.
  for (const draft_settings drafter :
       {draft_settings{.temperature = 0.7f}, {.penalty = 1.05f, .temperature = 0.7f, .xtc_probability = 0.5f}}) {
    for (const bool with_state_noise : {false, true}) {
      draft_case trial = call;
      trial.drafts_with_state_noise = with_state_noise;
      for (const std::vector<float>& shares : shares_with_drafter(drafter, scores, trial)) {
        for (std::size_t id = 0; id < right.size(); ++id) CHECK(std::abs(shares[id] - right[id]) < 0.012f);
      }
    }
  }
}

TEST_CASE("rejection accepts the last token that a cut leaves, and not the next") {
  const std::vector<float> equal(300, 0);  // so p is above q for all that stay
  for (const int k : {40, 200}) {          // on a shortlist, and on the wide row
    CAPTURE(k);
    const verdicts got = verify(under_test(), {.loop = {.sequences = std::vector<sequence_data>(2)},
                                               .settings = {.k = k},
                                               .logits = matrix(4, equal),
                                               .drafts = {k - 1, k},
                                               .draft_logits = matrix(2, equal)});
    CHECK(got.accepted == token_list{1, 0});
  }
}

TEST_CASE("rejection teaches a stage with state the tokens that stand") {
  draft_case call{.loop = {.sequences = {{}}},
                  .settings = {.has_mirostat = true},
                  .logits = matrix(3, {0, 0, 0, 0}),
                  .drafts = {3, 1},
                  .draft_logits = matrix(2, {0, 0, 0, 0})};
  // Each of the three tokens has 2 bits of surprise, and moves mu from 8 by 0.5 (4 - 2).
  CHECK(verify(under_test(), call).mirostat_mus[0] == doctest::Approx(11));
}

TEST_CASE("both kinds of verification keep the target's distribution, at every position") {
  dice random = dice_for(0);
  const std::vector<experiment> trials{make_experiment(12, 12, {}, random),
                                       make_experiment(300, 290, {.temperature = 0.8f}, random),
                                       make_experiment(300, 320, {.k = 40, .p = 0.9f}, random)};
  for (const experiment& trial : trials) {
    for (const bool by_rejection : {false, true}) {
      INFO("width ", trial.target[0].size(), ", k ", trial.settings.k, ", by rejection ", by_rejection);
      check_distribution(trial, by_rejection, random);
    }
  }
}

TEST_CASE("on a wide row, the draw after a rejection is the winner of a race among all entries in excess") {
  for (int number = 0; number < 40; ++number) {
    CAPTURE(number);
    dice random = dice_for(number);
    const int width = random.one_of({5000, 50'257, 300'000});
    draft_case call{.loop = {.sequences = {{}}},
                    .logits = matrix(2, make_row(random.one_of({"flat", "peaked"}), width, random)),
                    .drafts = {7},
                    .seed = random.bits()};
    add_draft_logits(call, random);
    const std::vector<float>& target = call.logits[0];
    std::vector<float>& draft = call.draft_logits[0];
    call.logits[0][7] = -INFINITY;

    draft[7] = round_to(dtype::bf16, std::ranges::max(draft) - 2);
    draft.resize(width, -INFINITY);

    const auto total_of = [](const std::vector<float>& row) {
      return std::accumulate(row.begin(), row.end(), 0.0,
                             [](double sum, float x) { return sum + std::exp(double{x}); });
    };
    const double p_total = total_of(target);
    const double q_total = total_of(draft);
    const reference::noise noise{.seed = call.seed, .step = 0, .stream = 0x80000000u};
    const auto pace = [&](std::int64_t id) {
      return (std::exp(double{target.at(id)}) / p_total - std::exp(double{draft[id]}) / q_total) *
             std::exp(noise.gumbel(id));
    };
    double best = 0;
    for (int id = 0; id < width; ++id) best = std::max(best, pace(id));
    CHECK(pace(verify(under_test(), call).next[0]) > 0.99 * best);
  }
}

}  // namespace llmkit_test
