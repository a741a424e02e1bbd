// Prints what the demo found.
#pragma once

#include <cstddef>
#include <span>

#include "labels.hpp"
#include "results.hpp"

namespace demo {

/// For each row: its prompt, the likeliest `entries_shown` of what the chain kept, and the draws.
void print_rows(std::span<const float> scores, const results& found, std::size_t vocab, const labels& names,
                std::size_t entries_shown);

}  // namespace demo
