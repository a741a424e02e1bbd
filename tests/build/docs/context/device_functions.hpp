#pragma once

#include "all_pages.hpp"

namespace manual::device_functions_page {

extern float* logits;
extern int* tokens;

}  // namespace manual::device_functions_page
