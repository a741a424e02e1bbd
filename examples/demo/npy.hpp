// Reads floating-point arrays from NumPy's .npy files.
#pragma once

#include <cuda_fp16.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <istream>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "npy_header.hpp"

namespace npy {

/// A larger array is refused before any memory is taken for it.
inline constexpr std::int64_t max_values = std::int64_t{1} << 30;

struct array {
  std::vector<std::int64_t> shape;  ///< One extent or more, none of them 0.
  std::vector<float> values;        ///< In C order, whatever the file's.

  /// The last extent.
  [[nodiscard]] std::int64_t width() const { return shape.back(); }
  /// The product of the other extents.
  [[nodiscard]] std::int64_t rows() const { return std::ssize(values) / width(); }
};

namespace detail {

class float_format {
 public:
  explicit float_format(std::string_view dtype) {
    if (dtype.size() != 3 || (dtype[0] != '<' && dtype[0] != '>') || dtype[1] != 'f' ||
        (dtype[2] != '2' && dtype[2] != '4' && dtype[2] != '8')) {
      throw error("its dtype is " + excerpt(dtype) +
                  "; it must be float16, float32 or float64, as after astype(numpy.float32)");
    }
    big_endian_ = dtype[0] == '>';
    bytes_ = static_cast<std::size_t>(dtype[2] - '0');
  }

  [[nodiscard]] std::size_t bytes() const { return bytes_; }

  [[nodiscard]] float decode(std::string_view value) const {
    const std::uint64_t bits = unsigned_of(value, big_endian_);
    if (bytes_ == 2) return __half2float(__half_raw{static_cast<std::uint16_t>(bits)});
    if (bytes_ == 4) return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
    return static_cast<float>(std::bit_cast<double>(bits));
  }

 private:
  std::size_t bytes_ = 0;
  bool big_endian_ = false;
};

inline std::size_t count_values(const std::vector<std::int64_t>& shape) {
  if (shape.empty()) throw error("it holds a single number; it must have at least one dimension");
  if (std::ranges::count(shape, 0) > 0) throw error("it holds no values: its shape has an extent of 0");
  std::int64_t count = 1;
  for (const std::int64_t extent : shape) {
    if (extent > max_values / count) {
      throw error("it is too large: its shape has more than " + std::to_string(max_values) + " values");
    }
    count *= extent;
  }
  return static_cast<std::size_t>(count);
}

/// Measures before reading, so that a wrong header cannot cause a large allocation.
inline void require_bytes_left(std::istream& in, std::size_t expected) {
  const std::streampos here = in.tellg();
  const auto left = static_cast<std::size_t>(in.seekg(0, std::ios::end).tellg() - here);
  if (!in.seekg(here)) throw error("its size cannot be measured; it must be a regular file");
  if (left == expected) return;
  throw error(std::string(left < expected ? "it is truncated" : "it goes on after the array") + ": its shape needs " +
              std::to_string(expected) + " bytes of values, and it has " + std::to_string(left));
}

inline std::vector<float> read_values(std::istream& in, const float_format& format, std::size_t count) {
  constexpr std::size_t values_per_read = 16384;
  std::vector<float> values;
  values.reserve(count);
  while (values.size() < count) {
    const std::size_t wanted = std::min(values_per_read, count - values.size()) * format.bytes();
    const std::string bytes = read_up_to(in, wanted);
    if (bytes.size() < wanted) throw error("reading its values failed");
    for (std::size_t at = 0; at < wanted; at += format.bytes()) {
      values.push_back(format.decode(std::string_view(bytes).substr(at, format.bytes())));
    }
  }
  return values;
}

/// In Fortran order the first index varies fastest; in C order, the last.
inline std::vector<float> to_c_order(const std::vector<float>& fortran, std::vector<std::int64_t> shape) {
  std::erase(shape, 1);  // these move nothing, and without them at most 30 extents are left to walk
  std::vector<float> values(fortran.size());
  for (std::size_t from = 0; from < fortran.size(); ++from) {
    auto rest = static_cast<std::int64_t>(from);
    std::int64_t to = 0;
    for (const std::int64_t extent : shape) {
      to = to * extent + rest % extent;
      rest /= extent;
    }
    values[static_cast<std::size_t>(to)] = fortran[from];
  }
  return values;
}

}  // namespace detail

/// Reads float16, float32 or float64 of either byte order and either memory order, from format versions 1 to 3.
/// float64 is rounded to float. Anything else throws `npy::error`. The stream must be seekable.
inline array read(std::istream& in) {
  const detail::header header = detail::read_header(in);
  const detail::float_format format(header.dtype);
  const std::size_t count = detail::count_values(header.shape);
  detail::require_bytes_left(in, count * format.bytes());

  array result{.shape = header.shape, .values = detail::read_values(in, format, count)};
  if (header.fortran_order) result.values = detail::to_c_order(result.values, header.shape);
  return result;
}

/// The same from a file, whose name the errors then include.
inline array read(const std::filesystem::path& path) {
  try {
    std::error_code problem;
    const auto status = std::filesystem::status(path, problem);
    if (problem) throw error(problem.message());
    if (!is_regular_file(status)) throw error("it is not a regular file");

    std::ifstream file(path, std::ios::binary);
    if (!file) throw error(std::generic_category().message(errno));
    return read(file);
  } catch (const error& cause) {
    throw error("cannot read " + path.string() + ": " + cause.what());
  }
}

}  // namespace npy
