#pragma once

#include "all_pages.hpp"

namespace manual::decoding_page {

matrix<int> masks_at(int position);

extern int capacity, length, slots;
extern int *texts, *lengths, *prompt_lengths, *accepted, *next, *labels, *ids;
extern bool* mask;
extern std::span<int> eos;
extern matrix<int> drafts;
extern matrix<bool> attention_mask;
extern matrix<float> draft_logits;
extern lk::finish_reason* finished;
extern lk::decode_state state;

}  // namespace manual::decoding_page
