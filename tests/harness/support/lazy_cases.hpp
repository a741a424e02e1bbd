// Chains whose penalties fall on a row's likeliest tokens, as in real text.
#pragma once

#include "support/test_case.hpp"

namespace llmkit_test {

/// One call in two forms.
struct lazy_case {
  test_case from_history;
  test_case from_counts;
};

/// The penalties reach from a few of the first entries to thousands, so that one list, two lists or none suffice.
lazy_case random_lazy_case(dice& random, int width);

}  // namespace llmkit_test
