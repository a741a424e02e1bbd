#pragma once

#include <llmkit/head.hpp>

#include "all_pages.hpp"

namespace manual::head_page {

extern const __nv_bfloat16 *weights, *hidden;
extern const lk::lm_head<__nv_bfloat16> head;
extern int depth;
extern int* rescored;

}  // namespace manual::head_page
