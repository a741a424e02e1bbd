#include "support/chi_square.hpp"

#include <cmath>
#include <numeric>

namespace llmkit_test {

double deviations(double chi_square, double freedom) {
  const double variance = 2 / (9 * freedom);
  return std::abs(std::cbrt(chi_square / freedom) - (1 - variance)) / std::sqrt(variance);
}

double misfit(const std::vector<int>& counts, const reference::row& expected) {
  constexpr double least_in_a_bin = 25;  // rarer entries are pooled, or the statistic would not be chi-square
  struct bin {
    double expected = 0;
    double seen = 0;
  };

  const int draws = std::accumulate(counts.begin(), counts.end(), 0);
  const double draws_per_mass = draws / expected.mass();
  std::vector<bin> bins(1);
  int draws_of_live = 0;
  for (auto each = expected.entries().rbegin(); each != expected.entries().rend(); ++each) {
    if (bins.back().expected >= least_in_a_bin) bins.emplace_back();
    bins.back().expected += draws_per_mass * std::exp(each->score - expected.best());
    bins.back().seen += counts[each->id];
    draws_of_live += counts[each->id];
  }
  if (draws_of_live != draws) return INFINITY;

  double chi_square = 0;
  for (const bin& each : bins) chi_square += std::pow(each.seen - each.expected, 2) / each.expected;
  return deviations(chi_square, static_cast<double>(bins.size()) - 1);
}

}  // namespace llmkit_test
