// The decode loop's operations in few launches, for compute-sanitizer; and their graphs and scratch.
#include <doctest/doctest.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "gpu/fixtures.hpp"
#include "support/perplexity_checks.hpp"
#include "support/random_drafts.hpp"
#include "support/row_shapes.hpp"

namespace llmkit_test {

TEST_CASE("drafts give the same on whole rows and on shared ones") {
  for (int number = 0; number < 8; ++number) {
    CAPTURE(number);
    dice random = dice_for(number);
    gpu_backend shared;
    gpu_backend whole;
    (number % 2 == 0 ? force_splits : force_cluster)(shared, 3, 0);
    force_splits(whole, 1, 128);
    draft_case call = random_drafts(whole, random, splittable_width);
    CHECK(verify(shared, call) == decode_plainly(whole, call));
    add_draft_logits(call, random);
    CHECK(verify(shared, call) == verify(whole, call));
  }
}

TEST_CASE("a tree, a block and a draft's vocabulary give the same on whole rows and on shared ones") {
  for (int number = 0; number < 4; ++number) {
    CAPTURE(number);
    dice random = dice_for(number);
    gpu_backend shared;
    gpu_backend whole;
    (number % 2 == 0 ? force_splits : force_cluster)(shared, 3, 0);
    force_splits(whole, 1, 128);
    draft_case tree = random_tree(whole, random, splittable_width, /*most_nodes=*/9);
    tree.is_ragged = number >= 2;
    CHECK(verify(shared, tree) == decode_plainly(whole, tree));
    draft_case block = random_block(whole, random, splittable_width);
    if (number < 2) add_drafter(block, random);
    add_draft_vocabulary(block, random);
    CHECK(verify(shared, block) == verify(whole, block));
  }
}

TEST_CASE("a captured tree or block takes a few kernels, or with less scratch a tree takes one for each depth") {
  constexpr int batch = 2;
  constexpr int nodes = 4;
  constexpr int capacity = 1 << 18;  // copies of so long a text do not fit a plain reserve
  const auto kernels_of = [&](bool by_block, bool reserves_all) {
    gpu_backend on;
    arena memory(on);
    const stored_loop loop(memory, {.sequences = std::vector<sequence_data>(batch), .capacity = capacity});
    const dynamic_chain chain = lk::presence_penalty(9, loop.state().history(), {.sustain = 8}) | lk::temperature(0);
    std::vector<float> row(splittable_width);
    for (int id = 0; id < 4; ++id) row[id] = static_cast<float>(8 - id);
    const any_matrix logits = stored_matrix(memory, matrix(std::size_t{batch} * nodes, row)).view();
    verify_call call{.state = loop.state(), .out = {memory.filled(batch, 0), memory.filled(batch, 0)}};
    if (by_block) {
      call.drafts = lk::rows(memory.copy_of<int>({0, 1, 3, 0, 1, 3}), batch, nodes - 1);
      call.draft_logits = lk::rows(memory.filled(24, __nv_bfloat16{}), 6, 4);
      call.options.by_block = true;
    } else {
      call.drafts = lk::rows(memory.copy_of<int>({0, 1, 0, 1, 0, 1, 0, 1}), batch, nodes);
      call.parents = lk::rows(memory.copy_of<int>({-1, 0, 0, 2, -1, 0, 0, 2}), batch, nodes);
      call.out.path = lk::rows(memory.filled(std::size_t{batch} * nodes, 0), batch, nodes);
    }
    on.place().reserve(reserves_all ? lk::scratch_bytes(chain, call.state, {batch, nodes, splittable_width, by_block})
                                    : lk::scratch_bytes(chain, batch, splittable_width));
    const graph captured(on.stream(), [&] { on.verify(chain, logits, call); });
    captured.replay();
    CHECK(loop.read() == std::vector(batch, sequence_data{{0, 1, 2}, lk::finish_reason::none, 3}));
    return captured.nodes();
  };
  CHECK(kernels_of(false, true) == 3);
  CHECK(kernels_of(false, false) == nodes);
  CHECK(kernels_of(true, true) == 5);
}

TEST_CASE("advancing, pad masks and perplexity, at each kind of size") {
  gpu_backend on;
  dice random = dice_for(0);
  check_random_advances(on, 40, random);
  check_random_pad_mask(on, 600, 2100, random);
  check_perplexity(on, random_perplexity_case(random, 2, 150, 50));
  check_perplexity(on, random_perplexity_case(random, 3, 4, splittable_width));
}

TEST_CASE("rejection can be captured after a reserve for the batch, at the larger width") {
  constexpr int batch = 64;
  constexpr int wider = splittable_width + 1000;
  gpu_backend on;
  arena memory(on);
  const stored_loop loop(memory, {.sequences = std::vector<sequence_data>(batch)});
  const draft_chain chain =
      draft_settings{}.chain(loop.state().history(), memory.filled(batch, lk::mirostat_state{}), memory);
  const auto logits =
      lk::rows(memory.filled(std::size_t{batch} * 3 * splittable_width, 0.0f), 3L * batch, splittable_width);
  const auto of_draft = lk::rows(memory.filled(std::size_t{batch} * 2 * wider, __nv_bfloat16{}), 2L * batch, wider);
  const auto accepted = memory.filled(batch, 0);
  const verify_call call{lk::rows(memory.filled(2UL * batch, 0), batch, 2),
                         of_draft,
                         1,
                         loop.state(),
                         {accepted, memory.filled(batch, 0)}};
  on.place().reserve(chain, batch, wider);
  const graph captured(on.stream(), [&] { on.verify(chain, logits, call); });
  CHECK(captured.nodes() == 5);
  captured.replay();
  CHECK(memory.read(accepted) == std::vector(batch, 2));
}

TEST_CASE("a whole loop runs from one graph, within the caller's scratch") {
  constexpr int batch = 3;
  constexpr int length = 2;
  constexpr int rows = batch * (length + 1);
  constexpr std::size_t guard_bytes = 256;
  dice random = dice_for(0);
  matrix scores(rows);
  for (std::vector<float>& row : scores) row = make_row("peaked", splittable_width, random, dtype::bf16);

  const auto sequences_after_three_rounds = [&](bool from_graph) {
    gpu_backend on;
    arena memory(on);
    const stored_loop loop(memory, {.sequences = std::vector<sequence_data>(batch), .capacity = 8});
    const draft_chain chain = draft_settings{.penalty = 2, .k = 50}.chain(
        loop.state().history(), memory.filled(batch, lk::mirostat_state{}), memory);
    const any_matrix logits = stored_matrix(memory, scores).view();
    const auto halves = std::get<lk::row_span<__nv_bfloat16>>(stored_matrix(memory, scores, {dtype::bf16}).view());
    const auto tokens = memory.filled(batch, 0);
    const auto drafts = lk::rows(memory.filled(std::size_t{batch} * length, 0), batch, length);
    const verify_call matching{drafts, {}, 1, loop.state(), {memory.filled(batch, 0), tokens}};
    verify_call rejection = matching;
    rejection.draft_logits = lk::rows(halves.data_handle(), std::int64_t{batch} * length, splittable_width);
    const auto sum = memory.filled(1, lk::perplexity_sum{});
    const auto labels = lk::rows(memory.filled(rows, 0), batch, length + 1);

    const std::size_t bytes = std::max(lk::scratch_bytes(chain, batch, splittable_width),
                                       lk::scratch_bytes(lk::chain(), rows, splittable_width));
    const auto scratch = memory.filled<std::uint8_t>(4 + bytes + guard_bytes, 0xff);
    on.place() = lk::gpu(on.stream(), scratch.subspan(4, bytes));
    const auto round = [&] {
      on.verify(chain, logits, matching);
      on.verify(chain, logits, rejection);
      on.call(advance_call{tokens, loop.state()});
      on.add_to_perplexity(lk::temperature(1) | lk::top_k(0) | lk::top_p(1) | lk::min_p(0), halves, {labels, {}, sum});
    };
    const graph captured(on.stream(), round);
    for (int number = 0; number < 3; ++number) from_graph ? captured.replay() : round();
    CHECK(memory.read(sum)[0].tokens == 3 * batch * length);
    CHECK(memory.read(scratch.last(guard_bytes)) == std::vector<std::uint8_t>(guard_bytes, 0xff));
    return loop.read();
  };
  const std::vector<sequence_data> replayed = sequences_after_three_rounds(true);
  CHECK(replayed == sequences_after_three_rounds(false));
  CHECK(replayed[0].finished == lk::finish_reason::length);
}

}  // namespace llmkit_test
