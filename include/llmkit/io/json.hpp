// Typed access to a JSON file. Every error names the file, the key and what was expected.
#pragma once

#include <cmath>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <llmkit/io/file_error.hpp>
#include <llmkit/io/json_tree.hpp>
#include <llmkit/io/read_file.hpp>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace llmkit::detail {

/// A place in a JSON file, which it keeps alive. It is not `given` where the key is missing or its value is null.
class json_value {
 public:
  json_value(nlohmann::json root, std::string file)
      : document_(std::make_shared<const document>(document{std::move(root), std::move(file)})),
        node_(&document_->root) {}

  [[nodiscard]] const std::string& file() const { return document_->file; }

  [[nodiscard]] bool given() const { return node_ != nullptr && !node_->is_null(); }
  [[nodiscard]] bool is_null() const { return node_ != nullptr && node_->is_null(); }  ///< Written, and not missing.
  [[nodiscard]] bool is_list() const { return given() && node_->is_array(); }
  [[nodiscard]] bool is_object() const { return given() && node_->is_object(); }
  [[nodiscard]] bool is_string() const { return given() && node_->is_string(); }

  /// Whether it is `value`, with 1.0 equal to 1.
  [[nodiscard]] bool equals(const nlohmann::json& value) const { return given() && *node_ == value; }

  [[nodiscard]] bool agrees_with(const json_value& other) const { return other.given() && equals(*other.node_); }

  /// A member of an object, given or not.
  [[nodiscard]] json_value operator[](const std::string& name) const {
    if (!is_object()) expected("an object");
    const auto found = node_->find(name);
    return at(found != node_->end() ? &*found : nullptr, path_.empty() ? "" : ".", excerpt_of(name));
  }

  /// The keys of an object's given members, sorted.
  [[nodiscard]] std::vector<std::string> keys() const {
    if (!is_object()) expected("an object");
    std::vector<std::string> names;
    for (auto member = node_->begin(); member != node_->end(); ++member) {
      if (!member->is_null()) names.push_back(member.key());
    }
    return names;
  }

  /// The length of a list.
  [[nodiscard]] std::size_t size() const {
    if (!is_list()) expected("a list");
    return node_->size();
  }

  /// An item of a list, given or not.
  [[nodiscard]] json_value item(std::size_t index) const {
    return at(index < size() ? &(*node_)[index] : nullptr, "[", index, "]");
  }

  /// What `read` makes of each item of a list.
  template <class Read>
  [[nodiscard]] auto as_list(Read read) const {
    std::vector<decltype(read(*this))> items;
    items.reserve(size());
    for (std::size_t i = 0; i < size(); ++i) items.push_back(read(item(i)));
    return items;
  }

  [[nodiscard]] bool as_flag() const {
    if (!given() || !node_->is_boolean()) expected("true or false");
    return node_->get<bool>();
  }

  [[nodiscard]] std::string as_string() const {
    if (!is_string()) expected("a string");
    return node_->get<std::string>();
  }

  /// It may be infinite or NaN.
  [[nodiscard]] double as_real() const {
    if (!given() || !node_->is_number()) expected("a number");
    return node_->get<double>();
  }

  /// Refuses what is not `valid` once it is rounded. `wanted` completes "it must be ...".
  template <class Predicate>
  [[nodiscard]] float as_float(std::string_view wanted, Predicate valid) const {
    if (!given() || !node_->is_number() || !valid(node_->get<float>())) expected(wanted);
    return node_->get<float>();
  }

  /// Exact for all 64 bits. `50.0` is a whole number too.
  template <std::integral T>
  [[nodiscard]] T as_whole(T least = std::numeric_limits<T>::min(), T most = std::numeric_limits<T>::max()) const {
    const auto within = [&](auto number) {
      const bool fits = std::cmp_less_equal(least, number) && std::cmp_less_equal(number, most);
      return fits ? std::optional(static_cast<T>(number)) : std::nullopt;
    };
    std::optional<T> whole;
    if (given() && node_->is_number_unsigned()) {
      whole = within(node_->get<std::uint64_t>());
    } else if (given() && (node_->is_number_integer() || is_exactly_whole())) {
      whole = within(node_->get<std::int64_t>());
    }
    if (!whole) expected("a whole number from ", least, " to ", most);
    return *whole;
  }

  [[nodiscard]] bool flag_or(bool absent) const { return given() ? as_flag() : absent; }

  /// The value is required if `absent` is out of the range.
  [[nodiscard]] int whole_or(int absent, int least = INT32_MIN, int most = INT32_MAX) const {
    return !given() && least <= absent && absent <= most ? absent : as_whole(least, most);
  }

  /// Refuses the value. The pieces say what it must be.
  template <class... Pieces>
  [[noreturn]] void expected(const Pieces&... pieces) const {
    refuse_file(file(), path_.empty() ? "its JSON" : path_, " is ", description(), "; it must be ", pieces...);
  }

 private:
  struct document {
    nlohmann::json root;
    std::string file;
  };

  template <class... Pieces>
  [[nodiscard]] json_value at(const nlohmann::json* node, const Pieces&... step) const {
    json_value inner = *this;
    inner.node_ = node;
    inner.path_ += text_of(step...);
    return inner;
  }

  /// From 2^53 on, a double may be the rounding of another whole number.
  [[nodiscard]] bool is_exactly_whole() const {
    if (!node_->is_number_float()) return false;
    const auto number = node_->get<double>();
    return std::abs(number) < 0x1p53 && number == std::trunc(number);
  }

  [[nodiscard]] std::string description() const {
    if (node_ == nullptr) return "missing";
    if (is_object()) return "an object";
    if (is_list()) return text_of("a list of ", size());
    if (node_->is_number_float()) return text_of(as_real());  // `dump` writes what is not finite as null
    return excerpt_of(node_->dump(-1, ' ', true));
  }

  std::shared_ptr<const document> document_;
  const nlohmann::json* node_;
  std::string path_;
};

/// `file` is the name that errors give the text.
inline json_value parse_json(std::string_view text, std::string_view file, json_rules rules = {}) {
  return {parse_json_tree(text, file, rules), std::string(file)};
}

inline json_value read_json(const std::filesystem::path& path, json_rules rules = {}) {
  return parse_json(read_file(path, rules.max_bytes), path.string(), rules);
}

}  // namespace llmkit::detail
