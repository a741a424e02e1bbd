// The header of a NumPy .npy file: a signature, a version, a length, and a Python dictionary that describes the array.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <istream>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

namespace npy {

/// A file that cannot be read. The message names the cause.
class error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

namespace detail {

struct header {
  std::string dtype;
  bool fortran_order = false;
  std::vector<std::int64_t> shape;
};

/// The start of some text from the file, made safe to show on a terminal.
inline std::string excerpt(std::string_view text) {
  std::string shown(text.substr(0, 20));
  for (char& c : shown) c = c >= ' ' && c <= '~' ? c : '?';
  return "'" + shown + "'";
}

/// Parses text such as `{'descr': '<f4', 'fortran_order': False, 'shape': (4, 50257), }`.
class dictionary_parser {
 public:
  explicit dictionary_parser(std::string_view text) : rest_(text) {}

  header parse() {
    std::optional<std::string> dtype;
    std::optional<bool> fortran_order;
    std::optional<std::vector<std::int64_t>> shape;
    sequence("{", "}", [&] {
      const std::string_view key = string();
      expect(":");
      if (key == "descr") {
        if (accept("[")) throw error("it holds records; it must hold plain floating-point numbers");
        dtype = string();
      } else if (key == "fortran_order") {
        fortran_order = boolean();
      } else if (key == "shape") {
        shape = extents();
      } else {
        throw error("its header has the unknown key " + excerpt(key));
      }
    });
    skip_space();
    if (!rest_.empty()) fail("the end");
    if (!dtype || !fortran_order || !shape) throw error("its header lacks one of descr, fortran_order and shape");
    return {.dtype = *dtype, .fortran_order = *fortran_order, .shape = *shape};
  }

 private:
  [[noreturn]] void fail(std::string_view expected) const {
    throw error("its header is malformed: expected " + std::string(expected) + " at " + excerpt(rest_));
  }

  void skip_space() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  bool accept(std::string_view token) {
    skip_space();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail(excerpt(token));
  }

  /// Items between brackets, with commas between them and perhaps after the last.
  template <class ParseItem>
  void sequence(std::string_view open, std::string_view close, ParseItem parse_item) {
    expect(open);
    while (!accept(close)) {
      parse_item();
      if (!accept(",")) return expect(close);
    }
  }

  std::string_view string() {
    skip_space();
    const bool opens = rest_.starts_with('\'') || rest_.starts_with('"');
    const std::size_t end = opens ? rest_.find(rest_.front(), 1) : std::string_view::npos;
    if (end == std::string_view::npos) fail("a string");
    const std::string_view text = rest_.substr(1, end - 1);
    rest_.remove_prefix(end + 1);
    return text;
  }

  bool boolean() {
    if (accept("True")) return true;
    if (accept("False")) return false;
    fail("True or False");
  }

  std::vector<std::int64_t> extents() {
    std::vector<std::int64_t> shape;
    sequence("(", ")", [&] {
      std::int64_t extent = 0;
      const auto [end, problem] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), extent);
      if (problem != std::errc() || extent < 0) fail("an extent from 0 to 2^63 - 1");
      rest_.remove_prefix(static_cast<std::size_t>(end - rest_.data()));
      accept("L");  // Python 2's long integers
      shape.push_back(extent);
    });
    return shape;
  }

  std::string_view rest_;
};

/// The next `count` bytes, or those that are left.
inline std::string read_up_to(std::istream& in, std::size_t count) {
  std::string bytes(count, '\0');
  in.read(bytes.data(), static_cast<std::streamsize>(count));
  bytes.resize(static_cast<std::size_t>(in.gcount()));
  return bytes;
}

inline std::string read_header_bytes(std::istream& in, std::size_t count) {
  std::string bytes = read_up_to(in, count);
  if (bytes.size() < count) throw error("it is truncated: it ends inside its header");
  return bytes;
}

/// The unsigned integer that `bytes` spell, whatever this machine's byte order.
inline std::uint64_t unsigned_of(std::string_view bytes, bool big_endian) {
  std::uint64_t value = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    value = value << 8U | static_cast<unsigned char>(bytes[big_endian ? i : bytes.size() - 1 - i]);
  }
  return value;
}

/// Leaves `in` at the first value.
inline header read_header(std::istream& in) {
  constexpr std::string_view signature = "\x93NUMPY";
  constexpr std::uint64_t max_length = 65535;  // only records need more

  const std::string start = read_up_to(in, signature.size());
  if (start.empty()) throw error("it is empty");
  if (start.starts_with("PK")) throw error("it is a zip archive, such as .npz or .pt; write one array with numpy.save");
  if (start != signature) throw error("it is not a .npy file: it starts with " + excerpt(start));

  const std::string version = read_header_bytes(in, 2);
  const int major = static_cast<unsigned char>(version[0]);
  const int minor = static_cast<unsigned char>(version[1]);
  if (major < 1 || major > 3 || minor != 0) {
    throw error("its format version is " + std::to_string(major) + "." + std::to_string(minor) +
                "; it must be 1.0, 2.0 or 3.0");
  }

  const std::uint64_t length = unsigned_of(read_header_bytes(in, major == 1 ? 2 : 4), /*big_endian=*/false);
  if (length > max_length) throw error("its header is too long: " + std::to_string(length) + " bytes");
  return dictionary_parser(read_header_bytes(in, length)).parse();
}

}  // namespace detail
}  // namespace npy
