#pragma once

#include "all_pages.hpp"

namespace manual::operations_page {

extern float *logprobs, *raw, *scores, *entropy;
extern int *ids, *ranks;
extern int width, m;
extern std::span<int> yes_and_no;

}  // namespace manual::operations_page
