#include "metrics.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <llmkit/profile/scope_work.hpp>
#include <utility>

#include "stored.hpp"
#include "text.hpp"

namespace llmkit_view {
namespace {

enum class formula : std::uint8_t { time, average_time, rate, utilisation };

struct derived_metric {
  std::string name;
  formula how;
  std::string source;  ///< The stored metric that it starts from.
  double unit;
};

std::vector<derived_metric> derived_metrics() {
  std::vector<derived_metric> all;
  for (const char* time : {"time", "cpu_time"}) {
    for (const auto& [prefix, how] : {std::pair{"", formula::time}, {"avg_", formula::average_time}}) {
      for (const char* unit : {"s", "ms", "us", "ns"}) {
        all.push_back({text_of(prefix, time, "/", unit), how, time, nanoseconds_in(unit)});
      }
    }
  }
  for (const llmkit::detail::work_field& work : llmkit::detail::work_fields) {
    std::string singular(work.name);
    std::erase(singular, 's');
    for (const auto& [prefix, unit] : {std::pair{"", 1.0}, {"g", 1e9}, {"t", 1e12}}) {
      all.push_back({text_of(prefix, singular, "/s"), formula::rate, std::string(work.name), unit});
    }
  }
  all.push_back({"util", formula::utilisation, "time", 1});
  return all;
}

/// The stored metric that `derived` needs and the profile lacks, if any.
std::string lacking(const profile& source, const derived_metric& derived) {
  const auto lacks = [&](std::string_view name) { return find_metric(source, name) == nullptr; };
  if (lacks(derived.source)) return derived.source;
  if (derived.how == formula::rate && lacks("time")) return "time";
  return derived.how == formula::average_time && lacks("count") ? "count" : "";
}

column column_of(std::string title, column_kind kind, const numbers& values) {
  column result{std::move(title), kind, std::vector<cell>(values.size())};
  for (std::size_t i = 0; i < values.size(); ++i) result.cells[i].number = values[i];
  return result;
}

column_kind kind_of(const stored_metric& metric) {
  return metric.inclusive ? column_kind::inclusive : column_kind::exclusive;
}

column stored_column(const profile& source, const stored_metric& metric) {
  column result = column_of(metric.key, kind_of(metric), shown_numbers(source, metric));
  for (const auto& [index, value] : metric.own) result.cells[index].text = value.text;
  return result;
}

column derived_column(const profile& source, const derived_metric& derived, notes& caveats) {
  if (const std::string absent = lacking(source, derived); !absent.empty()) {
    llmkit::detail::refuse_file(source.file, derived.name, " needs the metric ", absent, ", which it does not have");
  }
  const stored_metric& stored = *find_metric(source, derived.source);
  numbers values = derived.how == formula::rate ? shown_numbers(source, stored) : nanoseconds_of(source, stored);
  const auto divide_by = [&](const numbers& below, double scale) {
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = ratio(values[i] * scale, below[i]);
  };
  if (derived.how == formula::average_time) divide_by(runs_of(source), 1);
  if (derived.how == formula::rate) divide_by(nanoseconds_of(source, *find_metric(source, "time")), 1e9);
  if (derived.how == formula::utilisation) values = utilisation(source, values, caveats);

  for (double& value : values) value /= derived.unit;
  return column_of(derived.name, derived.how == formula::time ? kind_of(stored) : column_kind::ratio, values);
}

column plain_column(const profile& source, std::string_view name, notes& caveats) {
  if (const stored_metric* stored = find_metric(source, name)) return stored_column(source, *stored);
  const std::string wanted = folded(name);
  for (const derived_metric& derived : derived_metrics()) {
    if (derived.name == wanted || derived.name == wanted + "/ns") return derived_column(source, derived, caveats);
  }
  llmkit::detail::refuse_file(source.file, "it has no metric ", in_quotes(name), "; --list shows those that it has");
}

column percentages(column whole) {
  const bool has_text = std::ranges::any_of(whole.cells, [](const cell& value) { return !value.text.empty(); });
  if (whole.kind == column_kind::ratio || has_text) {
    refuse(in_quotes(whole.title), " does not add up over frames, so it has no percentages");
  }
  double total = 0;
  for (const cell& value : whole.cells) total += std::isnan(value.number) ? 0 : value.number;
  if (whole.kind == column_kind::inclusive) total = whole.cells.front().number;

  for (cell& value : whole.cells) value.number = ratio(value.number, total) * 100;
  whole.title = without_unit(whole.title.substr(0, whole.title.find('/'))) + "/%";
  return whole;
}

}  // namespace

column metric_column(const profile& source, std::string_view name, notes& caveats) {
  const bool is_share = folded(name).ends_with("/%") && find_metric(source, name) == nullptr;
  return is_share ? percentages(plain_column(source, name.substr(0, name.rfind('/')), caveats))
                  : plain_column(source, name, caveats);
}

std::vector<std::string> default_metrics(const profile& source) {
  const auto declares = [&](std::string_view name) {
    return std::ranges::any_of(own_numbers(source, find_metric(source, name), 0), [](double v) { return v != 0; });
  };
  if (find_metric(source, "time") == nullptr) {
    llmkit::detail::refuse_file(source.file, "it has no time; choose a metric with -m, from those that --list shows");
  }
  std::vector<std::string> names{"time/us", "time/%"};
  if (declares("bytes")) names.emplace_back("gbyte/s");
  const auto has_a_peak = [&](const auto& work) { return work.name != "flops" && declares(work.name); };
  const auto is_a_gpu = [](const device& each) { return each.type != "CPU"; };
  if (std::ranges::any_of(llmkit::detail::work_fields, has_a_peak) && std::ranges::any_of(source.devices, is_a_gpu)) {
    names.emplace_back("util");
  }
  return names;
}

std::string list_metrics(const profile& source) {
  std::string list;
  for (const bool inclusive : {true, false}) {
    list += inclusive ? "Inclusive metrics:\n" : "Exclusive metrics:\n";
    for (const stored_metric& metric : source.metrics) {
      if (metric.inclusive == inclusive) list += text_of("- ", printable(metric.key), "\n");
    }
  }
  list += "Derived metrics:";
  const derived_metric* previous = nullptr;
  const std::vector<derived_metric> all = derived_metrics();
  for (const derived_metric& derived : all) {
    if (!lacking(source, derived).empty()) continue;
    const bool same_line = previous != nullptr && previous->how == derived.how && previous->source == derived.source;
    list += text_of(same_line ? ", " : "\n- ", derived.name);
    previous = &derived;
  }
  return list + "\n- <metric>/%\n";
}

}  // namespace llmkit_view
