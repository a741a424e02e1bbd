#pragma once

#include "all_pages.hpp"

namespace manual::decoding_page {

matrix<int> masks_at(int position);

extern int capacity, depth, length, nodes, slot, slots;
extern std::uint64_t draft_seed, *draft_step;
extern int *node_tokens, *parents, *path, *target_ids;
extern std::uint16_t* counts;
extern std::uint32_t* prompt_bits;
extern int *texts, *lengths, *prompt_lengths, *accepted, *next, *labels, *ids;
extern bool* mask;
extern std::span<int> all_drafted, eos, offsets, prompt;
extern matrix<int> drafts, node_masks;
extern matrix<bool> attention_mask;
extern matrix<float> draft_logits;
extern lk::finish_reason* finished;
extern lk::decode_state state;

}  // namespace manual::decoding_page
