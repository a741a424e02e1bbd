// Times named scopes on a `gpu` or a `cpu`.
#pragma once

#include <concepts>
#include <filesystem>
#include <llmkit/io/write_file.hpp>
#include <llmkit/profile/host_clock.hpp>
#include <llmkit/profile/recorder.hpp>
#include <llmkit/profile/scope_work.hpp>
#include <llmkit/profile/stream_clock.hpp>
#include <llmkit/runtime/cpu.hpp>
#include <llmkit/runtime/gpu.hpp>
#include <string>
#include <string_view>
#include <utility>

namespace llmkit {
namespace detail {

inline host_clock clock_of(const cpu& /*on*/) { return {}; }
inline stream_clock clock_of(const gpu& on) { return stream_clock(on.stream()); }

}  // namespace detail

/// Times all that runs on a `gpu`'s stream, or on the calling thread, whether it is llmkit's or not. Use one for each
/// stream or thread.
template <class On>
  requires std::same_as<On, cpu> || std::same_as<On, gpu>
class profiler {
  using recorder = detail::recorder<decltype(detail::clock_of(std::declval<const On&>()))>;

 public:
  explicit profiler(const On& on) : recorder_(detail::clock_of(on)) {}

  /// The scope lasts as long as the result, and is an NVTX range too. It never waits for the GPU. Runs with one name in
  /// one outer scope add up.
  [[nodiscard]] recorder::open_scope scope(std::string_view name, const scope_work& work = {}) {
    return {recorder_, name, work};
  }

  /// All runs so far, in Proton's format. It waits for them, and no scope may be open.
  [[nodiscard]] std::string json() { return recorder_.json(); }

  /// Writes `json()` in place of what the file held. If that fails it throws `file_error`, and the file stays as it
  /// was.
  void save(const std::filesystem::path& file) { detail::write_file(file, json()); }

 private:
  recorder recorder_;
};

}  // namespace llmkit
