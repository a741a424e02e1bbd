#include "run.hpp"

#include <algorithm>
#include <cmath>
#include <exception>
#include <filesystem>

#include "options.hpp"
#include "outputs.hpp"
#include "reports.hpp"
#include "stored.hpp"

namespace llmkit_view {
namespace {

void note_negative_bytes(const profile& source, notes& caveats) {
  const numbers bytes = own_numbers(source, find_metric(source, "bytes"), 0);
  const auto negative = std::ranges::find_if(bytes, [](double count) { return count < 0; });
  if (negative == bytes.end()) return;
  const frame& first = source.frames[static_cast<std::size_t>(negative - bytes.begin())];
  caveats.insert(text_of(source.file, " has negative byte counts, first in ", in_quotes(first.name),
                         "; an integer may have overflowed where they were worked out"));
}

/// Proton writes a list where a scope was given a tensor, and nothing says that its items add up.
void note_sums_of_no_numbers(const profile& source, notes& caveats) {
  for (const stored_metric& metric : source.metrics) {
    const auto odd = std::ranges::find_if(metric.own, [](const auto& own) { return std::isnan(own.second.number); });
    if (!metric.inclusive || odd == metric.own.end()) continue;
    caveats.insert(text_of(source.file, " has a value of ", in_quotes(metric.key), " that is no number, first in ",
                           in_quotes(source.frames[odd->first].name),
                           "; its sums and rates are unknown in and above such frames"));
  }
}

void note_odd_values(const profile& source, notes& caveats) {
  note_negative_bytes(source, caveats);
  note_sums_of_no_numbers(source, caveats);
}

table table_for(const profile& source, const options& chosen, notes& caveats) {
  std::vector<std::string> metrics = chosen.metrics;
  if (metrics.empty()) metrics = chosen.baseline ? std::vector<std::string>{"time/us"} : default_metrics(source);
  note_odd_values(source, caveats);
  table shown = table_of(source, metrics, caveats);
  if (chosen.baseline) {
    const profile baseline = read_profile(*chosen.baseline);
    note_odd_values(baseline, caveats);
    shown = compare(table_of(baseline, metrics, caveats), shown);
  }
  apply_filters(shown, chosen.wanted);
  for (row& each : shown.rows) each.name = format_name(each.name, chosen.format);
  return shown;
}

void show(const options& chosen, std::ostream& out, notes& caveats) {
  check_outputs(chosen);
  const profile source = read_profile(chosen.file);
  if (chosen.list) {
    out << list_metrics(source);
    return;
  }

  const table shown = table_for(source, chosen, caveats);
  if (chosen.csv) write_output(*chosen.csv, csv_of(shown), out);
  if (chosen.html) {
    const auto name_of = [](const std::filesystem::path& file) { return file.filename().string(); };
    const std::string title = name_of(chosen.file) + (chosen.baseline ? " against " + name_of(*chosen.baseline) : "");
    write_output(*chosen.html, html_of(shown, source, title, caveats), out);
  }
  if (!chosen.csv && !chosen.html) print_tree(out, shown);
  if (chosen.ranking) print_ranking(out, shown);
}

}  // namespace

int run(std::span<const char* const> arguments, std::ostream& out, std::ostream& errors) {
  try {
    notes caveats;
    if (const std::optional<options> chosen = parse_options(arguments, out)) show(*chosen, out, caveats);
    if (!out.flush()) refuse("the output cannot be written");
    for (const std::string& caveat : caveats) errors << "llmkit-view: warning: " << printable(caveat) << '\n';
    return 0;
  } catch (const std::exception& error) {
    constexpr std::string_view library = "llmkit: ";
    const std::string_view message = error.what();
    errors << "llmkit-view: " << printable(message.substr(message.starts_with(library) ? library.size() : 0)) << '\n';
    return 1;
  }
}

}  // namespace llmkit_view
