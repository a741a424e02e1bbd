// Writes a whole file, or leaves what was there.
#pragma once

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <llmkit/io/file_error.hpp>
#include <llmkit/io/read_file.hpp>
#include <random>
#include <string_view>
#include <system_error>

namespace llmkit::detail {

inline std::error_code append_to(const std::filesystem::path& path, std::string_view bytes) {
  errno = 0;
  std::ofstream file(path, std::ios::binary | std::ios::app);
  file << bytes;
  file.close();
  return file ? std::error_code{} : std::error_code{errno != 0 ? errno : EIO, std::generic_category()};
}

inline std::filesystem::path draft_in(const std::filesystem::path& folder) {
  std::random_device random;
  return folder / text_of(".llmkit-", random(), "-", random());
}

/// Where links lead, whether or not a file is there yet.
inline std::filesystem::path end_of_links(std::filesystem::path path) {
  constexpr int most_links = 40;
  std::error_code ignored;  // writing it will give the reason
  for (int links = 0; links < most_links && std::filesystem::is_symlink(path, ignored); ++links) {
    path = path.parent_path() / std::filesystem::read_symlink(path, ignored);
  }
  return path;
}

/// Pipes, devices and the file that the program's own output goes to cannot be replaced.
inline bool is_stream(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::is_other(path, ignored) || std::filesystem::equivalent(path, "/dev/stdout", ignored) ||
         std::filesystem::equivalent(path, "/dev/stderr", ignored);
}

/// Renames a finished copy over the file, so that a full disk spoils only the copy.
inline void write_file(const std::filesystem::path& path, std::string_view bytes) {
  const auto check = [&](std::error_code error, std::string_view what) {
    if (error) refuse_file(path.string(), what, " cannot be written: ", error.message());
  };
  if (is_stream(path)) return check(append_to(path, bytes), "it");

  const std::filesystem::path target = end_of_links(path);
  const bool replaces = has_entry(target);
  if (replaces) check(append_to(target, ""), "it");  // a rename would pass over its write protection

  std::error_code ignored;
  const std::filesystem::path draft = draft_in(target.parent_path());
  std::error_code error = append_to(draft, bytes);
  if (replaces) std::filesystem::permissions(draft, std::filesystem::status(target, ignored).permissions(), ignored);
  if (!error) std::filesystem::rename(draft, target, error);
  if (error) std::filesystem::remove(draft, ignored);
  check(error, "its folder");
}

}  // namespace llmkit::detail
