#pragma once

#include "all_pages.hpp"

namespace manual::text_page {

extern float* temperatures;

}  // namespace manual::text_page
