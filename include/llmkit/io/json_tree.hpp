// Parses JSON as Python writes it, within limits.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <llmkit/io/file_error.hpp>
#include <llmkit/io/read_file.hpp>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace llmkit {

/// The most bytes in a config.json or a generation_config.json.
inline constexpr std::size_t max_config_bytes = std::size_t{16} << 20;

/// The most lists and objects inside each other in a model's JSON files.
inline constexpr std::size_t max_json_depth = 64;

namespace detail {

struct json_rules {
  std::size_t max_bytes = max_config_bytes;
  bool unique_keys = false;  ///< Otherwise the last of two equal keys counts, as in Python.
  std::size_t max_depth = max_json_depth;
};

/// A word that Python writes and JSON lacks. The parser sees a number of the same length in its place, so that it
/// reports true columns. Only these have a capital E, since `disguise_python_numbers` lowers all others.
struct python_number {
  std::string_view word;
  std::string_view disguise;
  double value;
};

inline constexpr std::array<python_number, 3> python_numbers{{
    {"NaN", "0E0", std::numeric_limits<double>::quiet_NaN()},
    {"Infinity", "0E000000", std::numeric_limits<double>::infinity()},
    {"-Infinity", "-0E000000", -std::numeric_limits<double>::infinity()},
}};

/// The position after the string whose opening quote is at `start`.
inline std::size_t end_of_json_string(std::string_view text, std::size_t start) {
  std::size_t at = start + 1;
  while (at < text.size() && text[at] != '"') at += text[at] == '\\' ? 2 : 1;
  return at + 1;
}

inline void disguise_python_numbers(std::string& text) {
  const auto ends_word = [](char c) {
    return c == ' ' || c == '\t' || c == '\r' || c == '\n' || c == ',' || c == ':' || c == '[' || c == ']' ||
           c == '{' || c == '}' || c == '"';
  };
  for (std::size_t at = 0; at < text.size();) {
    if (text[at] == '"') {
      at = end_of_json_string(text, at);
      continue;
    }
    char* word = text.data() + at;
    const auto size = static_cast<std::size_t>(std::find_if(word, text.data() + text.size(), ends_word) - word);
    std::replace(word, word + size, 'E', 'e');
    for (const python_number& number : python_numbers) {
      if (number.word == std::string_view(word, size)) number.disguise.copy(word, size);
    }
    at += std::max<std::size_t>(size, 1);
  }
}

/// Takes the parser's events. The library's own builder sees no number's text, and has no limit on depth.
class json_tree_builder {
 public:
  using json = nlohmann::json;

  json_tree_builder(json& root, std::string_view file, json_rules rules) : next_(&root), file_(file), rules_(rules) {}

  bool null() { return add(nullptr); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(std::int64_t value) { return add(value); }
  bool number_unsigned(std::uint64_t value) { return add(value); }
  bool string(std::string& value) { return add(std::move(value)); }
  static bool binary(json::binary_t& /*value*/) { return false; }  // text has none

  bool number_float(double value, const std::string& text) {
    const auto* number = std::ranges::find(python_numbers, text, &python_number::disguise);
    return add(number != python_numbers.end() ? number->value : value);
  }

  bool start_object(std::size_t /*size*/) { return open(json::object()); }
  bool start_array(std::size_t /*size*/) { return open(json::array()); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }

  bool key(const std::string& name) {
    json& object = *open_.back();
    if (rules_.unique_keys && object.contains(name)) {
      refuse_file(file_, "the key \"", excerpt_of(name), "\" occurs twice; it must occur once");
    }
    next_ = &object[name];
    return true;
  }

  [[noreturn]] bool parse_error(std::size_t /*position*/, const std::string& /*token*/, const json::exception& error) {
    const std::string_view message = error.what();  // "[json.exception.parse_error.101] parse error at line 1, ..."
    refuse_file(file_, "it is not valid JSON: ", excerpt_of(message.substr(message.find(' ') + 1), 240));
  }

 private:
  json& next_place() { return !open_.empty() && open_.back()->is_array() ? open_.back()->emplace_back() : *next_; }

  bool add(json value) {
    next_place() = std::move(value);
    return true;
  }

  bool open(json container) {
    if (open_.size() == rules_.max_depth) refuse_file(file_, "its JSON must nest at most ", rules_.max_depth, " deep");
    open_.push_back(&(next_place() = std::move(container)));
    return true;
  }

  bool close() {
    open_.pop_back();
    return true;
  }

  std::vector<json*> open_;  // outermost first. Only the last grows, so the pointers stay valid.
  json* next_;               // the root, or the value of the latest key
  std::string_view file_;
  json_rules rules_;
};

inline nlohmann::json parse_json_tree(std::string_view text, std::string_view file, json_rules rules) {
  check_file_size(file, text.size(), rules.max_bytes);
  if (const std::size_t at = text.find('\0'); at != std::string_view::npos) {  // the parser would stop there
    refuse_file(file, "byte ", at, " of its JSON is zero; it must be text in UTF-8, not in UTF-16");
  }
  std::string plain(text);
  disguise_python_numbers(plain);

  nlohmann::json root;
  json_tree_builder builder(root, file, rules);
  nlohmann::json::sax_parse(plain, &builder);
  return root;
}

}  // namespace detail
}  // namespace llmkit
