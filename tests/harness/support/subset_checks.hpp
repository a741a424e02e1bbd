// Checks of `random_subsets` and `convert_indices`, for any backend.
#pragma once

#include <cstdint>
#include <vector>

#include "support/index_checks.hpp"

namespace llmkit_test {

std::vector<whole_list> draw_subsets(backend& on, const lk::subset_shape& shape, const lk::rng& noise);

/// Checks random subsets of this width against the reference's noise, and a random choice of outputs against them.
void check_random_subsets(backend& on, int width, dice& random);

/// Converts random lists from each form into a random choice of outputs.
void check_random_conversions(backend& on, int width, dice& random);

}  // namespace llmkit_test
