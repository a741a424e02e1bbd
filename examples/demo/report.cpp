#include "report.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdio>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace demo {
namespace {

struct entry {
  int id = 0;
  double probability = 0;
};

/// The softmax of the entries that are left, likeliest first.
std::vector<entry> kept_entries(std::span<const float> scores) {
  const double best = std::ranges::max(scores);
  std::vector<entry> kept;
  double total = 0;
  for (std::size_t id = 0; id < scores.size(); ++id) {
    if (std::isinf(scores[id]) && scores[id] < 0) continue;
    kept.push_back({.id = static_cast<int>(id), .probability = std::exp(scores[id] - best)});
    total += kept.back().probability;
  }
  for (entry& each : kept) each.probability /= total;
  std::ranges::sort(kept, {}, [](const entry& each) { return std::pair(-each.probability, each.id); });
  return kept;
}

void print_entries(std::span<const entry> kept, const labels& names, std::size_t limit) {
  const std::size_t shown = std::min(limit, kept.size());
  for (const entry& each : kept.first(shown)) {
    std::printf("    %6.2f%%  %7d", 100 * each.probability, each.id);
    if (names.tokens.contains(each.id)) std::printf("  %s", names.tokens.at(each.id).c_str());
    std::printf("\n");
  }
  if (shown == kept.size()) return;
  double rest = 0;
  for (const entry& each : kept.subspan(shown)) rest += each.probability;
  std::printf("    %6.2f%%  in %zu more\n", 100 * rest, kept.size() - shown);
}

struct odd_value {
  bool (*is)(float);
  const char* name;
  const char* fate;
};

constexpr odd_value odd_values[] = {
    {[](float value) { return std::isnan(value); }, "NaN", "a NaN is never drawn"},
    {[](float value) { return std::isinf(value) && value > 0; }, "+inf", "it counts as the largest float"},
};

void print_odd_values_of_row(std::span<const float> row) {
  for (const odd_value& odd : odd_values) {
    const auto first = std::ranges::find_if(row, odd.is);
    if (first == row.end()) continue;
    std::printf("  holds %td %s, first at id %td\n", std::ranges::count_if(row, odd.is), odd.name, first - row.begin());
  }
}

void print_draws(const results& found, std::size_t row, const labels& names) {
  std::printf("  drew");
  for (const std::vector<int>& tokens : found.draws) {
    const int id = tokens[row];
    std::printf(" %s", (names.tokens.contains(id) ? names.tokens.at(id) : std::to_string(id)).c_str());
  }
  std::printf("\n");
}

}  // namespace

void print_odd_values(const npy::array& logits) {
  for (const odd_value& odd : odd_values) {
    const auto first = std::ranges::find_if(logits.values, odd.is);
    if (first == logits.values.end()) continue;
    const std::ptrdiff_t row = (first - logits.values.begin()) / logits.width();
    std::printf("Warning: the logits hold %td %s, first in row %td; %s\n", std::ranges::count_if(logits.values, odd.is),
                odd.name, row, odd.fate);
  }
}

void print_rows(const npy::array& logits, std::span<const float> scores, const results& found, const labels& names,
                std::size_t entries_shown) {
  const auto vocab = static_cast<std::size_t>(logits.width());
  for (std::size_t row = 0; row < scores.size() / vocab; ++row) {
    std::printf("\n%s\n", (row < names.prompts.size() ? names.prompts[row] : "row " + std::to_string(row)).c_str());
    print_odd_values_of_row(std::span(logits.values).subspan(row * vocab, vocab));
    const std::vector<entry> kept = kept_entries(scores.subspan(row * vocab, vocab));
    if (kept.empty()) {
      std::printf("  nothing to draw from: every score is NaN or -inf, or the chain removed it\n");
      continue;
    }
    std::printf("  kept %zu of %zu\n", kept.size(), vocab);
    print_entries(kept, names, entries_shown);
    print_draws(found, row, names);
  }
}

}  // namespace demo
