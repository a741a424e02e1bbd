#include "run.hpp"

#include <algorithm>
#include <exception>
#include <filesystem>
#include <fstream>
#include <llmkit/io/write_file.hpp>
#include <system_error>

#include "options.hpp"
#include "reports.hpp"
#include "stored.hpp"

namespace llmkit_view {
namespace {

bool same_file(const std::filesystem::path& one, const std::filesystem::path& other) {
  std::error_code error;
  if (std::filesystem::equivalent(one, other, error)) return true;
  const auto place_of = [&](const auto& path) { return std::filesystem::weakly_canonical("." / path, error); };
  return place_of(one) == place_of(other) && !error;
}

bool holds_a_json_list(const std::filesystem::path& path) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return false;
  constexpr std::string_view blanks_and_bom = " \t\r\n\xEF\xBB\xBF";
  std::ifstream file(path);
  char first = ' ';
  while (blanks_and_bom.find(first) != std::string_view::npos && file.get(first)) {
  }
  return first == '[';
}

/// `--csv old.hatchet new.hatchet` is a slip, and must not cost a profile.
void check_output(std::string_view flag, const std::string& output) {
  if (output.empty()) refuse(flag, " needs the name of a file");
  if (holds_a_json_list(output))
    refuse(flag, " ", in_quotes(output), " names a profile; it must name the file to write");
}

bool is_standard_output(const std::optional<std::string>& file) {
  std::error_code ignored;
  return file && (*file == "-" || std::filesystem::equivalent(*file, "/dev/stdout", ignored));
}

void check_outputs(const options& chosen) {
  if (chosen.csv) check_output("--csv", *chosen.csv);
  if (chosen.html) check_output("--html", *chosen.html);
  if (chosen.csv && chosen.html && same_file(*chosen.csv, *chosen.html)) refuse("--csv and --html name the same file");
  if (chosen.ranking && (is_standard_output(chosen.csv) || is_standard_output(chosen.html))) {
    refuse("--print-sorted cannot share standard output with an export");
  }
}

void note_negative_bytes(const profile& source, notes& caveats) {
  const numbers bytes = own_numbers(source, find_metric(source, "bytes"), 0);
  const auto negative = std::ranges::find_if(bytes, [](double count) { return count < 0; });
  if (negative == bytes.end()) return;
  const frame& first = source.frames[static_cast<std::size_t>(negative - bytes.begin())];
  caveats.insert(text_of(source.file, " has negative byte counts, first in ", in_quotes(first.name),
                         "; an integer may have overflowed where they were worked out"));
}

table table_for(const profile& source, const options& chosen, notes& caveats) {
  std::vector<std::string> metrics = chosen.metrics;
  if (metrics.empty()) metrics = chosen.baseline ? std::vector<std::string>{"time/us"} : default_metrics(source);
  note_negative_bytes(source, caveats);
  table shown = table_of(source, metrics, caveats);
  if (chosen.baseline) {
    const profile baseline = read_profile(*chosen.baseline);
    note_negative_bytes(baseline, caveats);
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
  const auto write = [&](const std::string& file, const std::string& text) {
    if (is_standard_output(file)) {
      out << text;
    } else {
      llmkit::detail::write_file(file, text);
    }
  };
  if (chosen.csv) write(*chosen.csv, csv_of(shown));
  if (chosen.html) {
    const auto name_of = [](const std::filesystem::path& file) { return file.filename().string(); };
    const std::string title = name_of(chosen.file) + (chosen.baseline ? " against " + name_of(*chosen.baseline) : "");
    write(*chosen.html, html_of(shown, source, title, caveats));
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
