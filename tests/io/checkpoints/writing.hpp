// Spells out .safetensors files.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>

namespace llmkit_test {

template <class T>
std::string bytes_of(std::initializer_list<T> values) {
  return {reinterpret_cast<const char*>(values.begin()), values.size() * sizeof(T)};
}

/// One member of a header. `shape` and `offsets` are what stands between the brackets.
inline std::string entry(const std::string& name, const std::string& type, const std::string& shape,
                         const std::string& offsets) {
  return '"' + name + R"(":{"dtype":")" + type + R"(","shape":[)" + shape + R"(],"data_offsets":[)" + offsets + "]}";
}

inline std::string file_with_header(const std::string& header, const std::string& data = "") {
  return bytes_of<std::uint64_t>({header.size()}) + header + data;
}

/// The data starts `skew` bytes after a multiple of 8.
inline std::string safetensors(const std::string& entries, const std::string& data = "", std::size_t skew = 0) {
  std::string header = "{" + entries + "}";
  while (header.size() % 8 != skew) header += ' ';
  return file_with_header(header, data);
}

inline std::string one_tensor(const std::string& name, const std::string& type, const std::string& shape,
                              const std::string& data, std::size_t skew = 0) {
  return safetensors(entry(name, type, shape, "0," + std::to_string(data.size())), data, skew);
}

}  // namespace llmkit_test
