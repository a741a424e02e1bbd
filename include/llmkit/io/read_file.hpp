// Reads a whole file, if it is a regular one of a modest size.
#pragma once

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <llmkit/io/file_error.hpp>
#include <string>
#include <string_view>
#include <system_error>

namespace llmkit::detail {

inline bool is_folder(const std::filesystem::path& path) {
  std::error_code ignored;  // reading it will give the reason
  return std::filesystem::is_directory(path, ignored);
}

/// A broken link counts, so that it is reported and not taken for a file that the model does without.
inline bool has_entry(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::symlink_status(path, ignored).type() != std::filesystem::file_type::not_found;
}

/// Follows links, and refuses all but a regular file. Call it before opening: to open a FIFO waits for its writer.
inline std::uintmax_t regular_file_size(const std::filesystem::path& path) {
  using std::filesystem::file_type;
  std::error_code error;
  const file_type type = std::filesystem::status(path, error).type();
  if (type == file_type::not_found) {
    refuse_file(path.string(), has_entry(path) ? "it is a link to a file that is missing" : "there is no such file");
  }
  if (error) refuse_file(path.string(), "it cannot be read: ", error.message());
  if (type == file_type::directory) refuse_file(path.string(), "it is a folder; it must be a file");
  if (type != file_type::regular) refuse_file(path.string(), "it is a pipe, socket or device; it must be a file");

  const std::uintmax_t size = std::filesystem::file_size(path, error);
  if (error) refuse_file(path.string(), "it cannot be read: ", error.message());
  return size;
}

inline void check_file_size(std::string_view file, std::uintmax_t size, std::size_t max_bytes) {
  if (size > max_bytes) refuse_file(file, "it has ", size, " bytes; it must have at most ", max_bytes);
}

inline std::string read_file(const std::filesystem::path& path, std::size_t max_bytes) {
  const std::uintmax_t size = regular_file_size(path);
  check_file_size(path.string(), size, max_bytes);

  std::ifstream file(path, std::ios::binary);
  if (!file) refuse_file(path.string(), "it cannot be read: ", std::generic_category().message(errno));
  std::string bytes(size, '\0');
  if (!file.read(bytes.data(), std::ssize(bytes))) {
    refuse_file(path.string(), "only ", file.gcount(), " of its ", size, " bytes could be read");
  }
  return bytes;
}

}  // namespace llmkit::detail
