#pragma once

#include "all_pages.hpp"

namespace manual::stages_page {

struct soft_cap {
  float cap;
  LLMKIT_HOST_DEVICE float operator()(float score, lk::coord at) const;
};

struct settings {
  int top_k;
  float temperature;
};

extern settings request;
extern int *table, *slots, *lengths, *prompt_lengths, *budgets;
extern std::span<int> think, end_think;
extern std::uint16_t* counts;
extern std::uint32_t* prompt_bits;
extern int requests, max_length;
extern lk::mirostat_state* states;

}  // namespace manual::stages_page
