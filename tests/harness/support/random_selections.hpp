// Calls of `select`: random ones, and one for each path.
#pragma once

#include <vector>

#include "support/select_checks.hpp"

namespace llmkit_test {

/// Often wider than a block's list, and now and then than its bitmap.
int random_selection_width(dice& random);

/// With `top_k`, `above` and `temperature` alone, from any source.
select_case random_counted_selection(dice& random, int width);

/// With the core stages from any source, or with any built-in stages from a matrix.
select_case random_selection(dice& random, int width);

/// A case for each path of the search by counting, of the listing and of the sort.
std::vector<select_case> selection_tour();

}  // namespace llmkit_test
