// Reads and maps parts of a file. This is the only header that needs POSIX.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <llmkit/io/file_error.hpp>
#include <llmkit/io/read_file.hpp>
#include <memory>
#include <span>
#include <string>
#include <system_error>

namespace llmkit::detail {

/// Tells whether a path still leads to what it did.
struct file_version {
  std::int64_t size = 0;
  std::filesystem::file_time_type written = {};

  bool operator==(const file_version&) const = default;
};

class open_file {
 public:
  explicit open_file(const std::filesystem::path& path) : name_(path.string()) {
    std::error_code ignored;  // opening it will give the reason
    version_ = {static_cast<std::int64_t>(regular_file_size(path)), std::filesystem::last_write_time(path, ignored)};
    descriptor_ = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor_ < 0) refuse_errno("read");
  }

  open_file(const open_file&) = delete;
  open_file& operator=(const open_file&) = delete;
  ~open_file() { ::close(descriptor_); }

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::int64_t size() const { return version_.size; }
  [[nodiscard]] const file_version& version() const { return version_; }

  void read(std::int64_t offset, std::span<std::byte> out) const {
    while (!out.empty()) {
      const ssize_t count = ::pread(descriptor_, out.data(), out.size(), offset);
      if (count < 0 && errno == EINTR) continue;
      if (count < 0) refuse_errno("read");
      if (count == 0) refuse_file(name_, "it ends at byte ", offset, "; it had ", size(), " bytes when it was opened");
      out = out.subspan(static_cast<std::size_t>(count));
      offset += count;
    }
  }

  /// `count` bytes at an address that is a multiple of `alignment`, which may be up to 8. They outlive this object.
  [[nodiscard]] std::shared_ptr<const std::byte> map(std::int64_t offset, std::size_t count, int alignment) const {
    if (count == 0) return nullptr;
    if (offset % alignment != 0) return copy(offset, count);  // a mapping keeps each byte's place within its page

    const std::int64_t lead = offset % ::sysconf(_SC_PAGESIZE);
    const std::size_t length = static_cast<std::size_t>(lead) + count;
    void* const pages = ::mmap(nullptr, length, PROT_READ, MAP_PRIVATE, descriptor_, offset - lead);
    if (pages == MAP_FAILED) refuse_errno("mapped");
    return {static_cast<const std::byte*>(pages) + lead, [=](const std::byte*) { ::munmap(pages, length); }};
  }

 private:
  [[nodiscard]] std::shared_ptr<const std::byte> copy(std::int64_t offset, std::size_t count) const {
    const std::shared_ptr<std::byte[]> bytes(new std::byte[count]);
    read(offset, {bytes.get(), count});
    return {bytes, bytes.get()};
  }

  [[noreturn]] void refuse_errno(const char* done) const {
    refuse_file(name_, "it cannot be ", done, ": ", std::generic_category().message(errno));
  }

  std::string name_;
  file_version version_;
  int descriptor_ = -1;
};

}  // namespace llmkit::detail
