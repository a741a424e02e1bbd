// Rows of the shapes that take the engine down different paths.
#pragma once

#include <string_view>
#include <vector>

#include "backend/stored_matrix.hpp"
#include "support/dice.hpp"

namespace llmkit_test {

std::vector<std::string_view> row_shapes();

/// Its scores are exact in `type`.
std::vector<float> make_row(std::string_view shape, int width, dice& random, dtype type = dtype::f32);

}  // namespace llmkit_test
