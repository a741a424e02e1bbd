#include "support/random_drafts.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <numeric>
#include <utility>

#include "support/row_shapes.hpp"

namespace llmkit_test {
namespace {

/// A case without drafts.
draft_case random_decoder(dice& random, int rows, int nodes, int width) {
  draft_case call{.loop = random_loop(random, rows, std::min(width, 30)),
                  .settings = {.penalty = random.one_of({1.0f, 3.0f}),
                               .temperature = random.one_of({0.0f, 0.7f, 1.0f, 1.5f}),
                               .k = random.one_of({0, 0, 5, 50, 3000}),
                               .p = random.one_of({1.0f, 1.0f, 0.9f}),
                               .xtc_probability = random.one_of({0.0f, 0.0f, 0.5f}),
                               .has_mirostat = random.chance(0.2)},
                  .seed = random.bits(),
                  .is_dynamic = random.chance(0.7),
                  .reads_all_history = random.chance(0.25),
                  .has_counts = random.chance(0.25)};
  const bool has_masks = random.chance(0.25);
  for (int row = 0; row < rows * nodes; ++row) {
    // A row that comes again shows whether a penalty sees the token before it.
    const bool repeats = row > 0 && random.chance(0.6);
    const char* shape = random.chance(0.1) ? random.one_of({"dead", "with NaN"}) : random.one_of({"peaked", "flat"});
    call.logits.push_back(repeats ? call.logits.back() : make_row(shape, width, random));
    if (!has_masks) continue;
    for (std::uint32_t& word : call.masks.emplace_back((width + 31) / 32))
      word = static_cast<std::uint32_t>(random.bits());
  }
  return call;
}

void add_drafts(backend& on, draft_case& call, dice& random) {
  const int rows = call.loop.rows();
  const int length = static_cast<int>(call.logits.size()) / rows - 1;
  const auto width = std::ssize(call.logits[0]);
  call.drafts.assign(std::size_t{1} * rows * length, -1);
  for (int position = 0; position < length; ++position) {
    const verdicts so_far = decode_plainly(on, call);
    for (int row = 0; row < rows; ++row) {
      const auto fault = random.one_of<std::int64_t>({-1, random.below(width), width, INT32_MAX});
      call.drafts[row * length + position] = random.chance(0.85) ? so_far.next[row] : fault;
    }
  }
}

/// Gives the token that each walk ends with to a child or two of its last node.
void lengthen_paths(backend& on, draft_case& call, dice& random) {
  const verdicts so_far = decode_plainly(on, call);
  const int nodes = call.nodes();
  for (int row = 0; row < call.loop.rows(); ++row) {
    if (so_far.next[row] < 0) continue;
    const std::int64_t last = so_far.paths[std::int64_t{row} * call.path_width + so_far.accepted[row]];
    for (int entry = row * nodes; entry < (row + 1) * nodes; ++entry) {
      if (call.parents[entry] == last && call.drafts[entry] >= 0 && random.chance(0.6))
        call.drafts[entry] = so_far.next[row];
    }
  }
}

}  // namespace

draft_case random_drafts(backend& on, dice& random, int width) {
  const int rows = random.one_of({1, 3});
  draft_case call = random_decoder(random, rows, random.one_of({2, 4, 5}), width);
  add_drafts(on, call, random);
  return call;
}

draft_case random_tree(backend& on, dice& random, int width, int most_nodes) {
  const int nodes = std::min(random.one_of({1, 4, 9, 9, 40, 70, lk::max_tree_nodes}), most_nodes);
  const int rows = random.one_of({1, 3});
  draft_case call = random_decoder(random, rows, nodes, width);
  call.path_width = random.one_of({nodes, nodes + 2, 6, 3, 1});
  for (int row = 0; row < rows; ++row) {
    const int used = random.chance(0.7) ? nodes : 1 + random.below(nodes);
    const int reach = random.one_of({2, 5, nodes});  // how far back a parent may lie
    for (int node = 0; node < nodes; ++node) {
      const bool is_padding = node >= used || (node > 0 && random.chance(0.05));
      const int parent = node == 0 ? -1 : node - 1 - random.below(std::min(node, reach));
      call.drafts.push_back(is_padding ? -1 : random.below(width + 1));
      call.parents.push_back(is_padding ? random.one_of({-1, 0, node, INT32_MAX}) : parent);
    }
    if (const int node = random.below(nodes); random.chance(0.08))
      call.parents[row * nodes + node] = random.one_of({-2, -1, node, nodes, INT32_MAX});
  }
  for (int round = 0; round < 6; ++round) lengthen_paths(on, call, random);
  return call;
}

draft_case random_block(backend& on, dice& random, int width) {
  const int rows = random.one_of({1, 3});
  draft_case call = random_decoder(random, rows, random.one_of({2, 4, 7}), width);
  call.settings.has_mirostat = false;
  call.settings.xtc_probability = 0;  // its coins are not those of plain decoding
  call.is_dynamic = true;
  add_drafts(on, call, random);
  add_draft_logits(call, random);
  call.by_block = true;
  call.is_ragged = random.chance(0.3);
  return call;
}

void add_draft_logits(draft_case& call, dice& random) {
  const int width = std::max(static_cast<int>(call.logits[0].size()) + random.one_of({0, 0, -1, 130}), 1);
  const double spread = random.one_of({0.0, 0.1, 2.0});
  for (std::size_t row = 0; row < call.logits.size(); ++row) {
    if (static_cast<int>(row) % call.nodes() == call.length()) continue;
    std::vector<float>& scores = call.draft_logits.emplace_back(call.logits[row]);
    scores.resize(width, -3);
    for (float& score : scores) score = round_to(dtype::bf16, static_cast<float>(score + spread * random.normal()));
  }
}

void add_drafter(draft_case& call, dice& random) {
  call.drafter = draft_settings{.penalty = random.one_of({1.0f, 2.0f}),
                                .temperature = random.one_of({0.7f, 1.0f}),
                                .k = random.one_of({0, 50, 500}),
                                .xtc_probability = random.one_of({0.0f, 0.3f})};
  call.drafts_with_state_noise = !call.by_block && random.chance(0.5);
}

draft_case add_draft_vocabulary(draft_case& call, dice& random) {
  const std::size_t width = call.logits[0].size();
  draft_case scattered = call;
  call.target_ids.resize(width);
  std::iota(call.target_ids.begin(), call.target_ids.end(), 0);
  random.shuffle(call.target_ids);
  call.target_ids.resize(width - width / 8);
  for (std::size_t row = 0; row < call.draft_logits.size(); ++row) {
    std::vector<float> by_id = std::exchange(call.draft_logits[row], {});
    by_id.resize(width, -3);
    scattered.draft_logits[row].assign(width, -INFINITY);
    for (const std::int64_t id : call.target_ids) {
      call.draft_logits[row].push_back(by_id[id]);
      scattered.draft_logits[row][id] = by_id[id];
    }
  }
  return scattered;
}

int check_random_verification(backend& on, dice& random) {
  const int kind = random.below(4);
  const int width = random.one_of({30, 30, 700, 700, kind == 0 ? 3000 : 20'000});
  draft_case call = kind == 0   ? random_tree(on, random, width, /*most_nodes=*/70)
                    : kind == 1 ? random_block(on, random, width)
                                : random_drafts(on, random, width);
  call.is_ragged = random.chance(0.3);
  if (kind == 2) add_draft_logits(call, random);
  if (call.draft_logits.empty()) {
    CHECK(verify(on, call) == decode_plainly(on, call));
  } else {
    if (random.chance(0.5)) call.drafter = draft_settings{};
    check_rejection(on, call);
    if (!call.drafter) {
      const draft_case scattered = add_draft_vocabulary(call, random);
      CHECK(verify(on, call) == verify(on, scattered));
    }
  }
  return static_cast<int>(call.logits.size());
}

}  // namespace llmkit_test
