// A row's statistics, each with the error that the scores' errors and the library's floats may cause.
#include <algorithm>
#include <cfloat>
#include <cmath>

#include "reference/row.hpp"

namespace llmkit_test::reference {
namespace {

/// The share by which the library's sums for a mean or a deviation may be off.
constexpr double moment_error = 1e-5;

template <class Term>
double sum_over(const std::vector<entry>& entries, Term term) {
  double sum = 0;
  for (const entry& each : entries) sum += term(each);
  return sum;
}

template <class Term>
double mean_over(const std::vector<entry>& entries, Term term) {
  return sum_over(entries, term) / static_cast<double>(entries.size());
}

}  // namespace

double row::mass_of(const entry& each, int lean) const {
  constexpr double still_adds_up = 600;
  return lean < 0 && !each.sure ? 0 : std::exp(std::min(each.score - best() + lean * each.error, still_adds_up));
}

// Exponentials and sums are in float, and each entry may lose 2^-40 of the best one's mass to fixed point.
double row::mass_error() const { return 8 * ulp + 0x1p-40 * static_cast<double>(possibly()); }

double row::depth_of_best(int lean) const {
  double least = INFINITY;
  for (const entry& each : entries_) {
    if (lean < 0 || each.sure) least = std::min(least, best() - each.score + lean * each.error);
  }
  return least;
}

double row::mass() const {
  return sum_over(entries_, [&](const entry& each) { return mass_of(each, 0); });
}

double row::log_mass(int lean) const {
  return std::log(sum_over(entries_, [&](const entry& each) { return mass_of(each, lean); })) + lean * mass_error();
}

estimate row::logprob(int id) const {
  const auto found = std::ranges::find(entries_, id, &entry::id);
  if (found == entries_.end()) return {-INFINITY};
  const double below_best = found->score - best();
  const double float_error = std::max(2e-5, -4 * ulp * below_best);  // of a few operations on numbers up to about 30
  return estimate::between(below_best - found->error - log_mass(+1) - float_error,
                           std::min(below_best + found->error - log_mass(-1), 0.0) + float_error);
}

// Two distributions that differ by `share` in all have entropies within this of each other (Fannes' inequality).
estimate row::entropy() const {
  const double most = std::log(static_cast<double>(possibly()));
  const double share = -std::expm1(log_mass(-1) - log_mass(+1));
  const double total = mass();
  const double depth = sum_over(entries_, [&](const entry& each) { return mass_of(each, 0) * (best() - each.score); });
  return {std::log(total) + depth / total, share < 0.3 ? share * (most + 1 - std::log(share)) : most + 1};
}

estimate row::typical_depth() const {
  const double total = mass();
  const double depth =
      sum_over(entries_, [&](const entry& each) { return mass_of(each, 0) * (best() - each.score); }) / total;
  const double pull = sum_over(entries_, [&](const entry& each) {
    const double most = mass_of(each, +1);
    return (most - mass_of(each, -1)) * std::abs(best() - each.score - depth) + most * each.error;
  });
  const double error = pull / std::exp(log_mass(-1)) + mass_error() * (1 + depth + std::log(total));
  return {depth, error < FLT_MAX ? error : INFINITY};
}

estimate row::mean() const {
  const double depth = mean_over(entries_, [&](const entry& each) { return best() - each.score; });
  const double error = mean_over(entries_, [](const entry& each) { return each.sure ? each.error : INFINITY; });
  return {best() - depth, error + moment_error * depth + 2 * ulp * std::abs(best()) + FLT_MIN};
}

// Each score may lose 2^-36 of the largest to fixed point, or its own last places to a tree of floats.
estimate row::sum() const {
  const double value = sum_over(entries_, [](const entry& each) { return double{each.score}; });
  const double largest = std::max(std::abs(best()), std::abs(double{entries_.back().score}));
  const double error = sum_over(entries_, [&](const entry& each) {
    return each.error + (each.sure ? 8 * ulp : 1) * std::abs(each.score) + 0x1p-36 * std::max<double>(largest, FLT_MIN);
  });
  return {value, error + 2 * ulp * std::abs(value)};
}

estimate row::deviation() const {
  const double depth = mean_over(entries_, [&](const entry& each) { return best() - each.score; });
  const double value =
      std::sqrt(mean_over(entries_, [&](const entry& each) { return std::pow(best() - each.score - depth, 2); }));
  const double error =
      std::sqrt(mean_over(entries_, [](const entry& each) { return each.sure ? each.error * each.error : INFINITY; }));
  const double squares_to_nothing = value > 0 ? std::sqrt(FLT_MIN) : 0;
  return {value, error + moment_error * value + squares_to_nothing};
}

}  // namespace llmkit_test::reference
