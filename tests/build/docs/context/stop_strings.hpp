#pragma once

#include "all_pages.hpp"

namespace manual::stop_strings_page {

bool has_more_tokens();
std::string next_token_text();

extern int min_tokens;

}  // namespace manual::stop_strings_page
