#pragma once

#include "all_pages.hpp"

namespace manual::migrating_page {

extern float t, p, least, typical_p, n, repeat, frequency, presence, multiplier, probability, delta;
extern int k, count, budget;
extern std::span<int> ids, breakers, grammar, allowed, stop_ids;
extern std::span<float> values, minus_infinities, embedding_bias;
extern lk::token_sequences bad_words;
extern lk::thinking_markers markers;
extern lk::mirostat_state* states;

}  // namespace manual::migrating_page
