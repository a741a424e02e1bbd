#include "frame_name.hpp"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>
#include <optional>

#include "text.hpp"

namespace llmkit_view {
namespace {

constexpr auto nowhere = std::string_view::npos;

struct location {
  std::string_view file;
  std::string_view function;
  std::string_view line;
  bool line_first;
};

bool is_line(std::string_view text) { return !text.empty() && text.find_first_not_of("0123456789") == nowhere; }

/// The first colon that is neither half of a `::` nor after a drive's letter.
std::size_t end_of_file(std::string_view name) {
  const bool has_drive = name.size() > 2 && name[1] == ':' && (name[2] == '\\' || name[2] == '/');
  std::size_t colon = name.find(':', has_drive ? 2 : 0);
  while (colon != nowhere && name.substr(colon).starts_with("::")) colon = name.find(':', colon + 2);
  return colon;
}

std::optional<location> location_in(std::string_view name) {
  const std::size_t colon = end_of_file(name);
  if (colon == nowhere) return std::nullopt;
  const std::string_view file = name.substr(0, colon);
  const std::string_view rest = name.substr(colon + 1);
  if (const std::size_t at = rest.find('@'); at != nowhere && is_line(rest.substr(0, at))) {
    return location{file, rest.substr(at + 1), rest.substr(0, at), true};
  }
  if (const std::size_t at = rest.rfind('@'); at != nowhere && is_line(rest.substr(at + 1))) {
    return location{file, rest.substr(0, at), rest.substr(at + 1), false};
  }
  return std::nullopt;
}

std::string demangled(std::string_view name) {
  std::string whole(name);
  if (!name.starts_with("_Z") || name.find('\0') != nowhere) return whole;  // it would read "f" as the type float
  const auto release = [](char* text) { std::free(text); };
  const std::unique_ptr<char, decltype(release)> plain(abi::__cxa_demangle(whole.c_str(), nullptr, nullptr, nullptr));
  return plain ? plain.get() : whole;
}

}  // namespace

std::string format_name(std::string_view name, name_format format) {
  const std::optional<location> at = location_in(name);
  if (!at) return demangled(name);

  const std::string function = demangled(at->function);
  const std::string_view file =
      format == name_format::full ? at->file : at->file.substr(at->file.find_last_of("/\\") + 1);
  if (format == name_format::file_function) return text_of(file, at->line_first ? "@" : ":", function);
  const std::string with_line = at->line_first ? text_of(at->line, "@", function) : text_of(function, "@", at->line);
  return format == name_format::function_line ? with_line : text_of(file, ":", with_line);
}

}  // namespace llmkit_view
