// Pearson's test of whether counts follow a distribution.
#pragma once

#include <vector>

#include "reference/row.hpp"

namespace llmkit_test {

/// A fair sampler strays this many standard deviations once in about two million tests.
inline constexpr double deviations_allowed = 5;

/// How many standard deviations a chi-square value lies from its mean, by Wilson and Hilferty's cube root (1931).
double deviations(double chi_square, double freedom);

/// The `deviations` of each id's count from the row's softmax; infinite if a removed id was counted.
double misfit(const std::vector<int>& counts, const reference::row& expected);

}  // namespace llmkit_test
