// Writes a whole file, or leaves what was there.
#pragma once

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <llmkit/io/file_error.hpp>
#include <random>
#include <string_view>
#include <system_error>

namespace llmkit::detail {

inline std::error_code write_in_place(const std::filesystem::path& path, std::string_view bytes) {
  errno = 0;
  std::ofstream file(path, std::ios::binary);
  file << bytes;
  file.close();
  return file ? std::error_code{} : std::error_code{errno != 0 ? errno : EIO, std::generic_category()};
}

/// A full disk spoils only the new copy, which is removed.
inline std::error_code write_and_rename(const std::filesystem::path& path, std::string_view bytes) {
  std::error_code error;
  const std::filesystem::path target = std::filesystem::weakly_canonical(path, error);  // a link stays a link
  if (error) return error;
  const std::filesystem::path draft = target.parent_path() / text_of(".llmkit-", std::random_device{}());

  std::error_code ignored;
  error = write_in_place(draft, bytes);
  if (const auto old = std::filesystem::status(target, ignored); std::filesystem::exists(old)) {
    std::filesystem::permissions(draft, old.permissions(), ignored);
  }
  if (!error) std::filesystem::rename(draft, target, error);
  if (error) std::filesystem::remove(draft, ignored);
  return error;
}

inline void write_file(const std::filesystem::path& path, std::string_view bytes) {
  std::error_code ignored;  // writing it will give the reason
  const bool is_stream = std::filesystem::is_other(path, ignored);
  if (const std::error_code error = is_stream ? write_in_place(path, bytes) : write_and_rename(path, bytes)) {
    refuse_file(path.string(), "it cannot be written: ", error.message());
  }
}

}  // namespace llmkit::detail
