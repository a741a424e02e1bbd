// A stored metric's value in every frame.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>
#include <vector>

#include "profile.hpp"
#include "text.hpp"

namespace llmkit_view {

/// One for each frame.
using numbers = std::vector<double>;

/// In any letter case, with or without its unit; the closest spelling wins. Null if there is none.
inline const stored_metric* find_metric(const profile& source, std::string_view name) {
  const auto first_with = [&](const auto& spelling, auto spell) {
    const auto found =
        std::ranges::find(source.metrics, spelling, [&](const auto& metric) { return spell(metric.key); });
    return found != source.metrics.end() ? &*found : nullptr;
  };
  if (const auto* exact = first_with(name, [](std::string_view key) { return key; })) return exact;
  if (const auto* with_unit = first_with(folded(name), folded)) return with_unit;
  return first_with(folded(name), without_unit);
}

/// What each frame stores itself. `metric` may be null.
inline numbers own_numbers(const profile& source, const stored_metric* metric, double absent) {
  numbers values(source.frames.size(), absent);
  if (metric == nullptr) return values;
  for (const auto& [index, value] : metric->own) values[index] = value.number;
  return values;
}

inline numbers with_descendants(const profile& source, numbers values) {
  for (std::size_t i = values.size() - 1; i > 0; --i) values[source.frames[i].parent] += values[i];
  return values;
}

/// What each frame shows.
inline numbers shown_numbers(const profile& source, const stored_metric& metric) {
  return metric.inclusive ? with_descendants(source, own_numbers(source, &metric, 0))
                          : own_numbers(source, &metric, no_number);
}

/// What an average is taken over: a scope's own runs where they are stored, else the kernels under the frame.
inline numbers runs_of(const profile& source) {
  numbers runs = with_descendants(source, own_numbers(source, find_metric(source, "count"), 0));
  if (const stored_metric* calls = find_metric(source, "calls"); calls != nullptr && !calls->inclusive) {
    runs.front() = 0;  // the root is no scope
    for (const auto& [index, value] : calls->own) runs[index] = value.number;
  }
  return runs;
}

/// 0 for what is no unit of time.
inline double nanoseconds_in(std::string_view unit) {
  if (unit == "s") return 1e9;
  if (unit == "ms") return 1e6;
  if (unit == "us") return 1e3;
  return unit == "ns" ? 1 : 0;
}

/// A key without a unit is in nanoseconds.
inline numbers nanoseconds_of(const profile& source, const stored_metric& time) {
  const std::string key = folded(time.key);
  const std::size_t open = key.find('(');
  const double unit = open == std::string::npos ? 1 : nanoseconds_in(key.substr(open + 1, key.find(')') - open - 1));
  if (unit == 0) llmkit::detail::refuse_file(source.file, in_quotes(time.key), " must be in s, ms, us or ns");

  numbers values = shown_numbers(source, time);
  for (double& value : values) value *= unit;
  return values;
}

inline double ratio(double above, double below) { return below != 0 ? above / below : no_number; }

}  // namespace llmkit_view
