#pragma once

#include "all_pages.hpp"

namespace manual::operations_page {

extern float *logprobs, *raw, *scores;
extern int *ids, *ranks;
extern int width;

}  // namespace manual::operations_page
