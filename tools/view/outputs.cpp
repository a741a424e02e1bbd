#include "outputs.hpp"

#include <filesystem>
#include <fstream>
#include <llmkit/io/write_file.hpp>
#include <optional>
#include <system_error>

#include "text.hpp"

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

}  // namespace

void check_outputs(const options& chosen) {
  if (chosen.csv) check_output("--csv", *chosen.csv);
  if (chosen.html) check_output("--html", *chosen.html);
  if (chosen.csv && chosen.html && same_file(*chosen.csv, *chosen.html)) refuse("--csv and --html name the same file");
  if (chosen.ranking && (is_standard_output(chosen.csv) || is_standard_output(chosen.html))) {
    refuse("--print-sorted cannot share standard output with an export");
  }
}

void write_output(const std::string& file, std::string_view text, std::ostream& standard_output) {
  if (is_standard_output(file)) {
    standard_output << text;
  } else {
    llmkit::detail::write_file(file, text);
  }
}

}  // namespace llmkit_view
