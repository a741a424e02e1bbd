// Mistakes in the arguments of the decode loop's operations are named, and nothing is written.
#include <doctest/doctest.h>

#include <cstdint>
#include <span>
#include <vector>

#include "support/checks.hpp"
#include "support/draft_checks.hpp"
#include "support/refusal.hpp"

namespace llmkit_test {
namespace {

struct decode_fixture {
  arena memory{under_test()};
  std::span<int> words = memory.filled(64, unwritten);
  std::span<int> zeros = memory.filled(64, 0);
  std::span<int> lengths = memory.filled(2, 0);
  std::span<lk::finish_reason> finished = memory.filled(2, lk::finish_reason::none);
  std::span<float> logits = memory.filled(80, 0.0f);
  std::span<__nv_bfloat16> halves = memory.filled(80, __nv_bfloat16{});
  lk::decode_state state{lk::rows(words, 2, 8), lengths, finished};

  ~decode_fixture() {
    CHECK(memory.read(words) == std::vector(64, unwritten));
    CHECK(memory.read(lengths) == std::vector{0, 0});
  }

  /// With one member of the state changed.
  template <class Member>
  void advance(Member lk::decode_state::* member, const std::type_identity_t<Member>& value) const {
    lk::decode_state changed = state;
    changed.*member = value;
    under_test().call(advance_call{zeros.first(2), changed});
  }
};

}  // namespace

TEST_CASE_FIXTURE(decode_fixture, "a state that does not fit is refused") {
  using of = lk::decode_state;
  CHECK_REFUSED("state has no tokens", advance(&of::tokens, {}));
  CHECK_REFUSED("state: tokens has size 1; it must hold 2", advance(&of::tokens, lk::rows(words, 1, 8)));
  CHECK_REFUSED("state: tokens has width 0", advance(&of::tokens, lk::rows(words, 2, 0)));
  CHECK_REFUSED("state: lengths is null", advance(&of::lengths, {}));
  CHECK_REFUSED("state: finished has size 1", advance(&of::finished, finished.first(1)));
  CHECK_REFUSED("state: steps has size 1", advance(&of::steps, words.last(1)));
  CHECK_REFUSED("state: steps overlaps state: lengths", advance(&of::steps, lengths));
  CHECK_REFUSED("state: steps overlaps the drawn tokens", advance(&of::steps, zeros));
  CHECK_REFUSED("state: slots has size 1", advance(&of::slots, zeros.first(1)));
  CHECK_REFUSED("prompt_length is -1", advance(&of::prompt_length, -1));
  CHECK_REFUSED("max_length is -1", advance(&of::stops, {.max_length = -1}));
  CHECK_REFUSED("min_tokens is -1", advance(&of::stops, {.min_tokens = -1}));
  CHECK_REFUSED("max_new_tokens has size 1", advance(&of::stops, {.max_new_tokens = lk::per_row(zeros.first(1))}));
  CHECK_REFUSED("end_tokens has size 1", advance(&of::stops, {.end_tokens = lk::rows(zeros, 1, 2)}));
  CHECK_REFUSED("ends has size 1", advance(&of::stops, {.sequences = {zeros, lk::rows(zeros, 1, 2)}}));
}

TEST_CASE_FIXTURE(decode_fixture, "drafts that do not fit are refused") {
  const auto states = memory.filled(2, lk::mirostat_state{});
  const verify_call sound{lk::rows(zeros, 2, 3), {}, 1, state, {words.subspan(20, 2), words.subspan(22, 2)}};
  const auto verify_with = [&](const auto& change, int rows = 8, const draft_settings& settings = {}) {
    verify_call call = sound;
    change(call);
    under_test().verify(settings.chain(state.history(), states, memory), lk::rows(logits, rows, 10), call);
  };
  const auto as_it_is = [](verify_call& /*call*/) {};
  CHECK_REFUSED("logits has 6 rows; for 2 drafts of 3 tokens it must have 8", verify_with(as_it_is, 6));
  CHECK_REFUSED("temperature is -1", verify_with(as_it_is, 8, {.temperature = -1}));
  CHECK_REFUSED("draft_logits has 8 rows",
                verify_with([&](auto& call) { call.draft_logits = lk::rows(halves, 8, 10); }));
  CHECK_REFUSED("drafts has width 0", verify_with([&](auto& call) { call.drafts = lk::rows(zeros, 2, 0); }, 2));
  CHECK_REFUSED("accepted is null", verify_with([](auto& call) { call.out.accepted = {}; }));
  CHECK_REFUSED("next has size 1", verify_with([&](auto& call) { call.out.next = words.last(1); }));
  CHECK_REFUSED("next overlaps drafts", verify_with([&](auto& call) { call.out.next = zeros; }));
  CHECK_REFUSED("accepted overlaps state: lengths", verify_with([&](auto& call) { call.out.accepted = lengths; }));
  CHECK_REFUSED("state: tokens overlaps drafts", verify_with([&](auto& call) { call.drafts = lk::rows(words, 2, 3); }));
  CHECK_REFUSED("seed has size 1", verify_with([&](auto& call) { call.seed = lk::per_row(zeros.first(1)); }));

  CHECK_REFUSED("logits has 8 rows; for 2 drafts of 5 tokens in all it must have 7",
                verify_with([&](auto& call) { call.drafts = lk::ragged(zeros.first(5), zeros.last(3), 3); }));
  CHECK_REFUSED("offsets is empty", lk::ragged(zeros, zeros.first(0), 3));
  CHECK_REFUSED("longest is -1", lk::ragged(zeros, zeros, -1));
  CHECK_REFUSED("target_ids has size 9; it must hold 10", verify_with([&](auto& call) {
                  call.draft_logits = lk::rows(halves, 6, 10);
                  call.options.target_ids = zeros.first(9);
                }));
  CHECK_REFUSED("bitmask: per_node has size 2; it must hold 8",
                under_test().verify(dynamic_chain(lk::bitmask(lk::per_node(lk::rows(zeros, 2, 1)))),
                                    lk::rows(logits, 8, 10), sound));

  lk::history frozen = state.history();
  frozen.length = 1;
  CHECK_REFUSED("the chain reads a history that does not grow",
                under_test().verify(draft_settings{}.chain(frozen, states, memory), lk::rows(logits, 8, 10), sound));
  const auto swapped = memory.copy_of(std::vector{1, 0});
  CHECK_REFUSED("a history that does not grow", verify_with([&](auto& call) { call.state.slots = swapped; }));
}

TEST_CASE_FIXTURE(decode_fixture, "a tree that does not fit is refused") {
  const verify_call sound{.drafts = lk::rows(zeros, 2, 4),
                          .state = state,
                          .out = {words.subspan(20, 2), words.subspan(22, 2), lk::rows(words.subspan(24), 2, 4)},
                          .parents = lk::rows(zeros, 2, 4)};
  const auto verify_with = [&](const auto& change, int rows = 8) {
    verify_call call = sound;
    change(call);
    under_test().verify(dynamic_chain(), lk::rows(logits, rows, 10), call);
  };
  CHECK_REFUSED("logits has 6 rows; for 2 trees of 4 nodes it must have 8", verify_with([](auto& /*call*/) {}, 6));
  CHECK_REFUSED("parents have another shape", verify_with([&](auto& call) { call.parents = lk::rows(zeros, 2, 3); }));
  CHECK_REFUSED("parents was left out", verify_with([](auto& call) { call.parents.emplace(); }));
  CHECK_REFUSED("path has no room", verify_with([](auto& call) { call.out.path = {}; }));
  CHECK_REFUSED("path has size 1", verify_with([&](auto& call) { call.out.path = lk::rows(words.last(4), 1, 4); }));
  CHECK_REFUSED("path overlaps the tree's", verify_with([&](auto& call) { call.out.path = lk::rows(zeros, 2, 4); }));
  CHECK_REFUSED("a tree has 257 nodes; the most is 256",
                verify_with([&](auto& call) { call.drafts = lk::rows(memory.filled(514, 0), 2, 257); }));
}

TEST_CASE_FIXTURE(decode_fixture, "block verification refuses what would bias it") {
  verify_call call{
      lk::rows(zeros, 2, 1), lk::rows(halves, 2, 10), 1, state, {words.subspan(20, 2), words.subspan(22, 2)}};
  call.options.by_block = true;
  const dynamic_chain with_state = lk::mirostat(5, 0.1f, memory.filled(2, lk::mirostat_state{}));
  CHECK_REFUSED("by_block needs all positions at once", under_test().verify(with_state, lk::rows(logits, 4, 10), call));
  const dynamic_chain by_length = lk::top_k(lk::per_row(lengths));
  CHECK_REFUSED("by_block needs all positions at once", under_test().verify(by_length, lk::rows(logits, 4, 10), call));
  call.drafter = any_drafter{{}, lk::rows(logits, 2, 10), state.noise(2)};
  CHECK_REFUSED("the drafter has the state's steps",
                under_test().verify(dynamic_chain(), lk::rows(logits, 4, 10), call));
}

TEST_CASE_FIXTURE(decode_fixture, "labels and masks that do not fit the logits are refused") {
  const auto sum = memory.filled(1, lk::perplexity_sum{});
  const auto bytes = memory.filled<std::uint8_t>(8, 1);
  const classic_chain chain = lk::temperature(1) | lk::top_k(0) | lk::top_p(1) | lk::min_p(0);
  const auto add = [&](const perplexity_call& call) {
    under_test().add_to_perplexity(chain, lk::rows(halves, 8, 10), call);
  };
  CHECK_REFUSED("for 2 sequences of 3 labels it must have 6, or 4", add({lk::rows(zeros, 2, 3), {}, sum}));
  CHECK_REFUSED("attention_mask has 2 rows of 3", add({lk::rows(zeros, 2, 4), lk::rows(bytes, 2, 3), sum}));
  CHECK_REFUSED("labels is null", add({lk::rows(static_cast<int*>(nullptr), 2, 4), {}, sum}));
  CHECK_REFUSED("the sum is null", add({lk::rows(zeros, 2, 4)}));
  CHECK(memory.read(sum)[0].tokens == 0);
}

TEST_CASE_FIXTURE(decode_fixture, "a pad mask that does not fit is refused") {
  const std::span bytes(reinterpret_cast<std::uint8_t*>(words.data()), 64);
  CHECK_REFUSED("lengths has size 2; it must hold 3",
                under_test().call(pad_mask_call{lengths, 0, lk::rows(bytes, 3, 4)}));
  CHECK_REFUSED("mask has width 0", under_test().call(pad_mask_call{lengths, 0, lk::rows(bytes, 2, 0)}));
  CHECK_REFUSED("step is -1", under_test().call(pad_mask_call{lengths, -1, lk::rows(bytes, 2, 4)}));
  CHECK_REFUSED("mask overlaps lengths", under_test().call(pad_mask_call{words, 0, lk::rows(bytes, 2, 4)}));
}

TEST_CASE_FIXTURE(decode_fixture, "a decode step of no rows writes nothing") {
  under_test().call(advance_call{zeros.first(0), state});
  under_test().call(pad_mask_call{lengths, 0, lk::rows(static_cast<std::uint8_t*>(nullptr), 0, 4)});
  const draft_chain chain = draft_settings{}.chain(state.history(), {}, memory);
  under_test().verify(chain, lk::rows(logits, 0, 10), {.drafts = lk::rows(zeros, 0, 3), .state = state});
}

}  // namespace llmkit_test
