// A place to run operations, behind virtual calls: test bodies compile once, and so does each kernel.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <llmkit/sampling.hpp>
#include <memory>
#include <new>
#include <variant>

#include "backend/any_chain.hpp"

namespace llmkit_test {

/// What a program returns when it cannot run on this machine. CTest reports it as skipped.
inline constexpr int exit_skipped = 77;

using any_matrix = std::variant<lk::row_span<float>, lk::row_span<__half>, lk::row_span<__nv_bfloat16>>;

struct any_input {
  any_matrix scores;
  std::variant<std::monostate, const std::int32_t*, const std::int64_t*> first_rows = {};
};

class backend {
 public:
  virtual ~backend() = default;

  /// Memory that operations can reach, aligned to at least 16 bytes.
  virtual std::shared_ptr<void> allocate(std::size_t bytes) = 0;

  /// Copies in either direction, after the operations so far, and waits until it is done.
  virtual void copy(void* to, const void* from, std::size_t bytes) = 0;

  virtual void sample(const any_chain& chain, const any_input& logits, const lk::rng& noise,
                      const lk::sample_outputs& out) = 0;

  /// `out` holds floats, or the type of `in`.
  virtual void apply(const any_chain& chain, const any_input& in, const any_matrix& out) = 0;

  /// Whether the operations were compiled with `--use_fast_math`.
  [[nodiscard]] virtual bool has_fast_math() const { return false; }
};

class host_backend : public backend {
 public:
  std::shared_ptr<void> allocate(std::size_t bytes) override {
    return {::operator new(bytes), [](void* memory) { ::operator delete(memory); }};
  }

  void copy(void* to, const void* from, std::size_t bytes) override { std::memcpy(to, from, bytes); }
};

std::unique_ptr<backend> make_cpu_backend();

}  // namespace llmkit_test
