#pragma once

#include "all_pages.hpp"

namespace manual::checkpoints_page {

extern const void* logits;

}  // namespace manual::checkpoints_page
