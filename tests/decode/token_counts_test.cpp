// Filling token counts, keeping them current, and what they cannot do.
#include <doctest/doctest.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "support/checks.hpp"
#include "support/decode_checks.hpp"
#include "support/refusal.hpp"
#include "support/row_shapes.hpp"

namespace llmkit_test {
namespace {

constexpr int slots = 3;

/// Its tables start as `stale`.
template <class Count>
struct stored_counts {
  stored_counts(arena& memory, int width, std::uint8_t stale = 0)
      : words((width + 31) / 32),
        counts(memory.filled<Count>(static_cast<std::size_t>(slots) * width, stale)),
        bits(memory.filled<std::uint32_t>(static_cast<std::size_t>(slots) * words, stale)),
        seen{lk::rows(counts, slots, width), lk::rows(bits, slots, words)} {}

  int words;
  std::span<Count> counts;
  std::span<std::uint32_t> bits;
  lk::token_counts seen;
};

template <class Count>
void check_fill(int width, dice& random) {
  arena memory(under_test());
  const stored_counts<Count> stored(memory, width, 7);
  std::vector<Count> counts = memory.read(stored.counts);
  std::vector<std::uint32_t> bits = memory.read(stored.bits);
  std::fill_n(counts.begin() + width, width, 0);
  std::fill_n(bits.begin() + stored.words, stored.words, 0);

  std::vector<std::int64_t> prompt{-1, std::int64_t{1} << 32, std::int64_t{32} * stored.words};
  std::vector<int> generated{-1, width};
  for (int i = 0; i < 3000; ++i) {
    const int given = random.below(width);
    prompt.push_back(given);
    bits[stored.words + given / 32] |= 1u << given % 32;
    generated.push_back(random.chance(0.5) ? width - 1 : random.below(width));
    ++counts[width + generated.back()];
  }
  under_test().call(fill_counts_call{stored.seen, 1, memory.copy_of(prompt), memory.copy_of(generated)});
  CHECK(memory.read(stored.counts) == counts);
  CHECK(memory.read(stored.bits) == bits);
}

/// Sequences with a prompt of three tokens, whose counts the state keeps.
struct counted_loop {
  explicit counted_loop(arena& memory, int width)
      : stored(memory,
               {.sequences = std::vector<sequence_data>(slots, {{0, 1, 2}}), .capacity = 40, .prompt_length = 3}),
        tables(memory, width, 9),
        state(stored.state()) {
    state.counts = tables.seen;
    const auto prompt = memory.copy_of<int>({0, 1, 2});
    for (int slot = 0; slot < slots; ++slot) under_test().call(fill_counts_call{tables.seen, slot, prompt});
  }

  stored_loop stored;
  stored_counts<std::uint16_t> tables;
  lk::decode_state state;
};

dynamic_chain penalised(const auto& seen) {
  return lk::repetition_penalty(1.3f, seen) | lk::frequency_penalty(0.7f, seen, {.skip_prompt = true}) | lk::top_k(3);
}

}  // namespace

TEST_CASE("fill_counts overwrites one slot, and ignores ids outside it") {
  dice random = dice_for(0);
  for (const int width : {1, 33, 8192, 20'001}) {
    CAPTURE(width);
    check_fill<std::int16_t>(width, random);
    check_fill<std::uint32_t>(width, random);
  }
}

TEST_CASE("advance and the verifiers keep counts current, so that the text is that of a history") {
  constexpr int width = 501;
  constexpr int drafted = 2;
  dice random = dice_for(0);
  arena memory(under_test());
  const std::vector<float> row = make_row("clustered", width, random);
  const stored_matrix of_step(memory, matrix(slots, row), {});
  const stored_matrix of_draft(memory, matrix(std::size_t{slots} * (drafted + 1), row), {});
  const auto tokens = memory.filled(slots, 0);
  const lk::tree_outputs out{memory.filled(slots, 0), memory.filled(slots, 0)};

  const auto decode = [&](const counted_loop& loop, const dynamic_chain& chain) {
    for (int step = 0; step < 40; ++step) {
      under_test().sample(chain, {of_step.view()}, loop.state.noise(5), {.tokens = tokens});
      under_test().call(advance_call{tokens, loop.state});
    }
    return loop.stored.read();
  };
  const counted_loop by_history(memory, width);
  const std::vector<sequence_data> expected = decode(by_history, penalised(by_history.state.history()));
  const counted_loop by_counts(memory, width);
  CHECK(decode(by_counts, penalised(by_counts.tables.seen)) == expected);

  const counted_loop by_drafts(memory, width);
  for (int round = 0; round < 40; ++round) {
    const std::vector<sequence_data> so_far = by_drafts.stored.read();
    std::vector<std::int64_t> drafts;
    for (int slot = 0; slot < slots; ++slot) {
      for (std::size_t i = so_far[slot].tokens.size(); drafts.size() < std::size_t{drafted} * (slot + 1); ++i) {
        drafts.push_back(i < expected[slot].tokens.size() && random.chance(0.7) ? expected[slot].tokens[i] : 0);
      }
    }
    under_test().verify(penalised(by_drafts.tables.seen), of_draft.view(),
                        {lk::rows(memory.copy_of(drafts), slots, drafted), {}, 5, by_drafts.state, out});
  }
  CHECK(by_drafts.stored.read() == expected);

  std::vector<std::uint16_t> counts(std::size_t{slots} * width);
  for (int slot = 0; slot < slots; ++slot) {
    for (const std::int64_t token : std::span(expected[slot].tokens).subspan(3))
      ++counts[std::int64_t{slot} * width + token];
  }
  CHECK(memory.read(by_counts.tables.counts) == counts);
  CHECK(memory.read(by_drafts.tables.counts) == counts);

  const auto verify = [&](const lk::token_counts& seen, const lk::decode_state& state) {
    under_test().verify(dynamic_chain(lk::presence_penalty(1, seen, {.skip_prompt = true})), of_draft.view(),
                        {lk::rows(memory.filled(6, 0), slots, drafted), {}, 5, state, out});
  };
  lk::decode_state forgetful = by_drafts.state;
  forgetful.counts = {};
  CHECK_REFUSED("reads token_counts that do not grow", verify(by_drafts.tables.seen, forgetful));
  const auto table = lk::rows(std::span<const std::uint16_t>(by_drafts.tables.counts), slots, width);
  verify({table}, by_drafts.state);
  CHECK_REFUSED("do not grow", verify({lk::per_row(table, memory.copy_of(std::vector{1, 2, 0}))}, by_drafts.state));
}

TEST_CASE("a penalty refuses what counts cannot tell") {
  arena memory(under_test());
  const lk::token_counts seen = stored_counts<int>(memory, 64).seen;
  const auto tokens = memory.filled(1, 0);
  const auto draw = [&](const dynamic_chain& chain, int width = 64) {
    const stored_matrix logits(memory, {std::vector<float>(width)}, {});
    under_test().sample(chain, {logits.view()}, {.seed = 1, .step = 0}, {.tokens = tokens});
  };
  CHECK_REFUSED("sustain and decay need a history", draw(lk::presence_penalty(1, seen, {.sustain = 64})));
  CHECK_REFUSED("sustain and decay need a history", draw(lk::repetition_penalty(2, seen, {.decay = 4})));
  CHECK_REFUSED("do not count the prompt; set skip_prompt", draw(lk::frequency_penalty(1, seen)));
  CHECK_REFUSED("no table in `prompt`", draw(lk::presence_penalty(1, {.generated = seen.generated})));
  CHECK_REFUSED("no table in `generated`", draw(lk::presence_penalty(1, {.prompt = seen.prompt})));
  CHECK_REFUSED("has 64 entries a row; for 65 ids it must have 65", draw(lk::presence_penalty(1, seen), 65));
  const lk::token_counts mixed{seen.generated, lk::per_row(lk::rows(memory.filled(2, 0u), 1, 2), memory.filled(1, 0))};
  CHECK_REFUSED("have different slots", draw(lk::presence_penalty(1, mixed)));
  const auto slot = memory.filled(1, 1);
  const lk::token_counts uneven{lk::per_row(lk::rows(memory.filled(128, 0), 2, 64), slot),
                                lk::per_row(lk::rows(memory.filled(2, 0u), 1, 2), slot)};
  CHECK_REFUSED("prompt has 1 slots; it must have the 2", draw(lk::presence_penalty(1, uneven)));
}

TEST_CASE("row_chains refuses the row of such a penalty") {
  test_case call{.rows = {{1, 2}}, .as_row_chains = true};
  call.chain = {frequency_penalty(1, {{0}}, {.counted_rows = 1, .counted_ids = 2})};
  CHECK(stored_case(under_test(), call).sample().tokens == std::vector<std::int64_t>{lk::dead_token});
}

TEST_CASE("counts that could overflow, or reach another request, are refused") {
  arena memory(under_test());
  const auto advance_with = [&](const lk::token_counts& seen, int capacity, const token_list& slot_of_row = {}) {
    const stored_loop stored(memory, {.sequences = {{}}, .capacity = capacity, .slots = slot_of_row});
    lk::decode_state state = stored.state();
    state.counts = seen;
    under_test().call(advance_call{memory.filled(1, 0), state});
  };
  const stored_counts<std::int16_t> narrow(memory, 8);
  advance_with(narrow.seen, 32'767);
  CHECK(memory.read(narrow.counts)[0] == 1);
  CHECK_REFUSED("holds 32768 tokens, but a count at most 32767", advance_with(narrow.seen, 32'768));
  CHECK_REFUSED("a count at most 65535", advance_with(stored_counts<std::uint16_t>(memory, 8).seen, 65'536));
  CHECK_REFUSED("other slots than the state", advance_with(narrow.seen, 9, {0}));
  CHECK_REFUSED("table of const integers",
                advance_with({lk::rows(std::span<const std::int16_t>(narrow.counts), slots, 8)}, 9));

  CHECK_REFUSED("slot is 3; it must be 0 to 2", under_test().call(fill_counts_call{narrow.seen, slots}));
  CHECK_REFUSED("generated has 32768 tokens",
                under_test().call(fill_counts_call{narrow.seen, 0, {}, memory.filled(32'768, 0)}));
}

}  // namespace llmkit_test
