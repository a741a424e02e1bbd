#pragma once

#include "all_pages.hpp"

namespace manual::readme_page {

extern float *logits, *gate, *correction, *weights, *scores;
extern int *ids, *lengths, *best;
extern int width;

}  // namespace manual::readme_page
