// Prints what the demo found.
#pragma once

#include <cstddef>
#include <span>

#include "labels.hpp"
#include "npy.hpp"
#include "results.hpp"

namespace demo {

/// Counts the file's NaN and +inf, in all its rows, if it has any. What a chain leaves no longer shows them.
void print_odd_values(const npy::array& logits);

/// For each row: its prompt, its NaN and +inf, the likeliest `entries_shown` of what the chain kept, and the draws.
void print_rows(const npy::array& logits, std::span<const float> scores, const results& found, const labels& names,
                std::size_t entries_shown);

}  // namespace demo
